//! Files as people save them, and text that must stay text.

use kernel_build::Compiler;

use crate::sandbox::*;

const SOURCE: &str = "// note\n#include \"value.cuh\"\n#define NAME \\\n  k\n__global__ void NAME(int* o) { *o = VALUE; }\n";
const HEADER: &str = "// note\n#define VALUE 1234\n";

#[test]
fn a_bom_crlf_and_latin_1_change_nothing() {
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| [b"//\xe9\xff", text.as_bytes()].concat(),
    ];
    for compiler in [Compiler::Nvcc, Compiler::Nvrtc] {
        let sandbox = Sandbox::new(SOURCE);
        sandbox.write("value.cuh", HEADER);
        let build = sandbox.build().compiler(compiler).clone();
        let clean = (build.ok().warnings, sandbox.embedded());
        for form in forms {
            sandbox.write("k.cu", form(SOURCE));
            sandbox.write("value.cuh", form(HEADER));
            assert!((build.ok().warnings, sandbox.embedded()) == clean, "{compiler:?}");
        }
    }
}

#[test]
fn utf_16_is_named() {
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for compiler in [Compiler::Nvcc, Compiler::Nvrtc] {
        for mark in ["\u{feff}", ""] {
            let sandbox = Sandbox::new(wide(&format!("{mark}{SOURCE}")));
            let build = sandbox.build().compiler(compiler).clone();
            assert_has(&build.fails(), &["k.cu is saved as UTF-16", "UTF-8"]);
            sandbox.write("k.cu", SOURCE);
            sandbox.write("value.cuh", wide(&format!("{mark}{HEADER}")));
            assert_has(&build.fails(), &["value.cuh is saved as UTF-16"]);
        }
    }
}

#[test]
fn paths_and_defines_never_reach_a_shell() {
    let odd = "a b,c $HOME `x` 'q' \"d\" é;&";
    for compiler in [Compiler::Nvcc, Compiler::Nvrtc] {
        let sandbox = Sandbox::in_folder(odd, "");
        let witness = sandbox.beside("ran");
        let text = format!("$(touch {0}) `touch {0}` a,b 'c' \\\\ é", witness.display());
        let check = format!(
            "#include <value.cuh>\nstatic_assert(sizeof(TEXT) == {});\n{ONE_KERNEL}",
            text.len()
        );
        sandbox.write(format!("{odd}.cu"), check);
        sandbox.write(format!("{odd}/value.cuh"), HEADER);
        let mut build = sandbox.bare();
        build
            .archs("90")
            .compiler(compiler)
            .file(format!("{odd}.cu"))
            .include(odd)
            .out_dir(sandbox.root.join("out"));
        let said = build.define("TEXT", format!("\"{text}\"").as_str()).says();
        assert!(said.starts_with(&format!("{odd}.cu:3: k [sm_90]")), "{said}");
        assert!(!witness.exists());
    }
}

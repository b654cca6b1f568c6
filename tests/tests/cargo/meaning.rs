//! Generated values and names mean what they do in C++.

use std::fs;

use crate::package::*;

#[test]
fn default_has_the_values_of_the_member_initialisers() {
    let main = r#"kernel_runtime::include_kernel!("kernels/k.cu");
        fn main() {
            let nested = k::Nested::default();
            assert_eq!(nested.params, k::Params::new(1.0, -1, 0));
            assert_eq!(nested.params, k::Params::default());
            assert_eq!((nested.grid, nested.kind), ([1, 1, 1].into(), k::Kind::Second));
            assert_eq!(nested.grid, k::dim3::default());
            assert_eq!(k::Limits::default().most, f32::MAX);
            assert_eq!(k::Tagged::default().tag, 5);
            assert_eq!(k::Plain::default().n, 0);
            assert_eq!(k::Params::zeroed().window, 0);
        }"#;
    let package = Package::new(r#".file("kernels/k.cu").flag("-w")"#, main);
    package.write("kernels/k.cu", include_str!("../../kernels/types/member_defaults.cu"));
    package.cargo("run").env("KERNEL_ARCHS", "90,120").ok();

    // A C++ value need not be one of a mapped type's.
    package.write(
        "src/main.rs",
        r#"kernel_runtime::include_kernel! { mod k = "kernels/k.cu"; opaque type Kind = i32; }
        fn main() { k::Built::default(); k::Named::default(); k::Nested::default(); k::Params::default(); }"#,
    );
    let errors = package.cargo("check").fails();
    assert_has(&errors, &["Built`", "Named`", "Nested`", "3 previous errors"]);
}

#[test]
fn reordering_the_source_points_no_name_at_something_else() {
    let main = r#"kernel_runtime::include_kernel!(pub "kernels/k.cu");
        pub fn tiles(_: k::Tile_Silu, _: k::Tile_Gelu) {}
        fn main() {}"#;
    let package = Package::new(r#".file("kernels/k.cu")"#, main);
    let source = include_str!("../../kernels/types/enum_arguments.cu");
    let [plain, swapped] = ["", "#define SWAP\n"].map(|define| {
        package.write("kernels/k.cu", format!("{define}{source}"));
        package.cargo("doc --no-deps --document-private-items").ok();
        documented_methods()
    });
    assert_eq!(plain, swapped);
    assert_eq!(plain.len(), 4, "{plain:?}");
    assert_has(
        &plain.join("\n"),
        &["act_Gelu: act&lt;Act::Gelu&gt;", "act_Silu: act&lt;Act::Silu&gt;"],
    );
}

/// Each wrapper and accessor of the module, with the C++ name that its documentation gives.
fn documented_methods() -> Vec<String> {
    let page = concat!(env!("CARGO_TARGET_TMPDIR"), "/doc/user/k/struct.Module.html");
    let page = fs::read_to_string(page).unwrap();
    let mut methods = Vec::new();
    for section in page.split("id=\"method.a").skip(1) {
        let name = section.split('"').next().unwrap();
        let (_, text) = section.split_once("<code>").unwrap();
        if name.starts_with("ct_") || name.starts_with("_b") {
            methods.push(format!("a{name}: {}", text.split("</code>").next().unwrap()));
        }
    }
    methods.sort();
    methods
}

#[test]
fn a_struct_of_ten_thousand_fields_compiles() {
    let main = r#"kernel_runtime::include_kernel!("kernels/k.cu");
        fn main() { let _ = k::Many::default() == k::Many::zeroed(); }"#;
    let package = Package::new(r#".file("kernels/k.cu")"#, main);
    let fields: String = (0..10_000).map(|i| format!("char f{i}; ")).collect();
    package.write(
        "kernels/k.cu",
        format!("struct Many {{ {fields} }};\n__global__ void k(Many) {{}}"),
    );
    package.cargo("check").ok();
}

//! Random structs, against what nvcc computes for `sizeof`, `alignof` and `offsetof`.

use kernel_tests::RandomStructs;

use crate::sandbox::*;

#[test]
fn layouts_are_the_compilers() {
    for seed in 1..=4 {
        let structs = RandomStructs::new(seed, 40);
        let sandbox = Sandbox::new(&structs.source);
        sandbox.build().archs("90,120").ok();
        let types = sandbox.manifest().types;
        let mut checks = String::new();
        for (name, fields) in &structs.fields {
            let definition = &types[name];
            let layout = definition.layout;
            checks += &format!(
                "static_assert(sizeof({name}) == {} && alignof({name}) == {});\n",
                layout.size, layout.align
            );
            for field in fields {
                let ours = definition.fields().iter().find(|ours| ours.name == *field);
                let ours = ours
                    .unwrap_or_else(|| panic!("seed {seed}: no {field} in {name}: {definition}"));
                let size = ours.ty.layout(&types).unwrap().size;
                checks += &format!(
                    "static_assert(offsetof({name}, {field}) == {} && sizeof({name}::{field}) == {size});\n",
                    ours.offset
                );
            }
        }
        sandbox.write("k.cu", format!("#include <cstddef>\n{}{checks}", structs.source));
        sandbox.build().flag("-w").ok();
    }
}

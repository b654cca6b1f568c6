//! Makes C++ structs of every awkward kind, from a seed.

use crate::dice::Dice;

const SCALARS: [&str; 14] = [
    "char",
    "short",
    "int",
    "long long",
    "float",
    "double",
    "bool",
    "void*",
    "__int128",
    "float2",
    "float3",
    "double2",
    "Small",
    "const int*",
];

/// A source file of random structs.
pub struct RandomStructs {
    /// The structs, and kernels that take those which no other holds.
    pub source: String,
    /// Each struct's name and fields, with those that it inherits.
    pub fields: Vec<(String, Vec<String>)>,
}

impl RandomStructs {
    /// The same seed gives the same structs.
    pub fn new(seed: u64, count: usize) -> Self {
        let mut dice = Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut all =
            Self { source: "enum class Small : char { One = 1 };\n".into(), fields: Vec::new() };
        let (mut can_be_base, mut is_held, mut depths) =
            (Vec::new(), vec![false; count], Vec::<usize>::new());
        for index in 0..count {
            let is_union = dice.below(6) == 0;
            let base = (!is_union && !can_be_base.is_empty() && dice.below(4) == 0)
                .then(|| dice.pick(&can_be_base));
            let mut fields = base.map_or(Vec::new(), |base: usize| all.fields[base].1.clone());
            let (mut body, mut depth) = (String::new(), base.map_or(0, |base| depths[base] + 1));
            for position in 0..dice.below(5) {
                let name = format!("f{index}_{position}");
                // Deep nesting would pass the size that a kernel's parameters may have.
                let nested = (index > 0 && dice.below(3) == 0)
                    .then(|| dice.below(index))
                    .filter(|inner| depths[*inner] < 2);
                let ty = nested
                    .map_or_else(|| dice.pick(&SCALARS).to_owned(), |inner| format!("S{inner}"));
                if let Some(inner) = nested {
                    (is_held[inner], depth) = (true, depth.max(depths[inner] + 1));
                }
                let (pointer, array) =
                    (dice.pick(&["", "", "", "", "*"]), dice.pick(&["", "", "", "[3]", "[2][1]"]));
                let attribute = dice.pick(&["", "", "", "", "", " __attribute__((aligned(16)))"]);
                body += &format!("{ty}{pointer} {name}{array}{attribute}; ");
                body += dice.pick(&["", "", "", "", "", "", "", "unsigned : 3; "]);
                fields.push(name);
            }
            let attribute =
                dice.pick(&["", "", "", "__attribute__((packed))", "__attribute__((aligned(32)))"]);
            let pack = dice.pick(&["", "", "", "", "2"]);
            let keyword = if is_union { "union" } else { "struct" };
            let bases = base.map_or(String::new(), |base| format!(": S{base}"));
            all.source += &format!(
                "#pragma pack({pack})\n{keyword} {attribute} S{index} {bases} {{ {body}}};\n#pragma pack()\n"
            );
            can_be_base.extend((!is_union && depth < 2).then_some(index));
            depths.push(depth);
            all.fields.push((format!("S{index}"), fields));
        }
        for index in (0..count).filter(|index| !is_held[*index]) {
            all.source += &format!(
                "__global__ void k{index}(char, S{index}{}) {{}}\n",
                dice.pick(&["", "*"])
            );
        }
        all
    }
}

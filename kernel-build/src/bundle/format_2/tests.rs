use std::{any::type_name, fmt::Debug};

use kernel_manifest as live;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

/// A field that is renamed, dropped or added would show here.
#[test]
fn format_2_is_written_as_it_was_stored() {
    let stored = include_bytes!("../../../../tests/stored/named/format-2.bundle");
    assert!(write(Bundle::parse(stored).unwrap()).unwrap() == stored);
}

#[test]
fn format_2_keeps_all_of_a_module() {
    let stored = include_bytes!("../../../../tests/stored/rich/format-1.bundle");
    let mut migrated = Bundle::parse(stored).unwrap();
    for packed in &mut migrated.modules {
        packed.is_from_format_1 = false;
    }
    let file = write(migrated.clone()).unwrap();
    assert!(file.starts_with(b"kernel-bundle 2\n"));
    assert_eq!(Bundle::parse(&file).unwrap(), migrated);
}

/// These types are read back by assigning to a default value, so the conversions still compile when
/// the manifest gains a field.
#[test]
fn format_2_keeps_every_field_of_the_types_that_can_grow() {
    let resources = json!({
        "registers": 1,
        "spill_store_bytes": 2,
        "spill_load_bytes": 3,
        "stack_bytes": 4,
        "shared_bytes": 5,
        "constant_bytes": 6,
        "largest_block": 7,
        "occupancy": { "percent": 8, "block": 9 },
    });
    let bounds = json!({
        "max_threads": 1,
        "min_blocks": 2,
        "max_registers": 3,
        "required_block": [4, 5, 6],
        "cluster": [7, 8, 9],
    });
    let location = json!({ "file": "k.cu", "line": 1 });
    let spill = json!({
        "callees": ["helper"],
        "lines": [{ "location": location, "instructions": 2 }],
        "unbounded": resources,
    });
    let unit = json!({ "cubin": { "start": 1, "end": 2 }, "ptx": { "start": 3, "end": 4 } });

    assert_keeps_every_field::<live::Resources, kernels::Resources>(resources);
    assert_keeps_every_field::<live::Bounds, kernels::Bounds>(bounds);
    assert_keeps_every_field::<live::Location, kernels::Location>(location);
    assert_keeps_every_field::<live::Spill, kernels::Spill>(spill);
    assert_keeps_every_field::<live::Unit, module::Unit>(unit);
}

/// `sample` is the JSON of a `Live` in which no field has its default value.
#[track_caller]
fn assert_keeps_every_field<Live, Stored>(sample: Value)
where
    Live: Clone + Debug + Default + PartialEq + DeserializeOwned + From<Stored>,
    Stored: From<Live> + Serialize + DeserializeOwned,
{
    let name = type_name::<Live>();
    let sample_advice = "give each field a value other than its default in this test's sample";
    let value: Live = match serde_json::from_value(sample) {
        Ok(value) => value,
        Err(cause) => panic!("the sample of `{name}` is incomplete; {sample_advice}: {cause}"),
    };
    // A field that is `None` in the sample would pass unnoticed. Only `Debug` lists every field,
    // one on each line, so a line that the default has too is such a field.
    let lines = format!("{value:#?}");
    for default in format!("{:#?}", Live::default()).lines().filter(|line| line.contains(':')) {
        let is_set = lines.lines().all(|line| line != default);
        assert!(is_set, "the sample of `{name}` has `{}`; {sample_advice}", default.trim());
    }

    let json = serde_json::to_vec(&Stored::from(value.clone())).unwrap();
    let stored: Stored = serde_json::from_slice(&json).unwrap();
    assert_eq!(Live::from(stored), value, "bundles lose a field of `{name}`; see CONTRIBUTING.md");
}

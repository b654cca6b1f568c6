//! Suggestions for a name that matches nothing.

/// Longer names are compared by their start, which bounds the quadratic edit distance.
const COMPARED_CHARS: usize = 128;

/// The three `candidates` most like `wanted`, best first, quoted and joined for a message.
pub fn nearest_names<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let wanted = compared_part(wanted);
    let mut ranked = Vec::new();
    for name in candidates {
        let distance = strsim::osa_distance(&wanted, &compared_part(name));
        ranked.push((distance, name));
    }
    ranked.sort_unstable();
    ranked.dedup();
    let best: Vec<_> = ranked.iter().take(3).map(|(_, name)| format!("`{name}`")).collect();
    if best.is_empty() { "(none)".to_owned() } else { best.join(", ") }
}

fn compared_part(name: &str) -> String {
    name.chars().take(COMPARED_CHARS).collect::<String>().to_lowercase()
}

//! Suggestions for a name that matches nothing.

/// Longer names are compared by their start, which bounds the quadratic edit distance.
const COMPARED_CHARS: usize = 128;

/// The three `candidates` most like `wanted`, best first, quoted and joined for a message.
pub fn nearest_names<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let start = |name: &str| name.chars().take(COMPARED_CHARS).collect::<String>().to_lowercase();
    let wanted = start(wanted);
    let mut ranked: Vec<_> = candidates
        .into_iter()
        .map(|name| (strsim::osa_distance(&wanted, &start(name)), name))
        .collect();
    ranked.sort_unstable();
    ranked.dedup();
    let best: Vec<_> = ranked.iter().take(3).map(|(_, name)| format!("`{name}`")).collect();
    if best.is_empty() { "(none)".to_owned() } else { best.join(", ") }
}

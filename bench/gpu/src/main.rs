//! Benchmarks and checks that need a Hopper GPU: `bench-gpu load | launch | check`.

mod check;
mod launch;
mod load;

fn main() -> bench_corpus::Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["load"] => load::compare_all(),
        ["load", start] => load::time_one(start),
        ["launch"] => launch::compare_all(),
        ["check"] => check::run(),
        _ => Err("usage: bench-gpu load | launch | check".into()),
    }
}

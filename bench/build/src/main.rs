//! Build times beside the peers', and checks on outside kernels. `bench/README.md` lists the rows.

mod cold;
mod corpus;
mod edits;
mod project;

fn main() -> bench_corpus::Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let rounds = std::env::var("ROUNDS").map_or(Ok(1), |rounds| rounds.parse())?;
    println!("{} cores, median of {rounds}", project::cores());
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["cold"] => cold::one_arch(rounds),
        ["cold-archs"] => cold::four_archs(rounds),
        ["untuned"] => cold::untuned(rounds),
        ["scaling"] => cold::scaling(),
        ["nvrtc"] => cold::nvrtc(rounds),
        ["edits"] => edits::edit_loop(rounds),
        ["crates"] => edits::own_crates(rounds),
        ["wrappers"] => corpus::wrappers(),
        ["machine-code"] => corpus::machine_code(),
        ["kept-wrappers"] => corpus::kept_wrappers(),
        ["flash-attention"] => corpus::flash_attention(),
        _ => Err("bench/README.md lists the commands".into()),
    }
}

//! The compilers' warnings and errors.

use kernel_manifest::Location;

/// Lines about our own plumbing, or that add nothing.
const NOISE: [&str; 10] = [
    "#$ ",
    "Remark: The warnings can be suppressed",
    " detected in the compilation of ",
    "from main.cu:",
    "ptxas info ",
    "ptxas         .",
    " bytes stack frame, ",
    "compilation terminated.",
    "Compilation terminated.",
    "Error limit reached.",
];

/// The messages of a log. Each is a line with the indented lines and notes that follow it.
fn messages(log: &str) -> Vec<String> {
    let is_noise = |line: &str| NOISE.iter().any(|noise| line.contains(noise)) && !is_advice(line);
    let mut messages = Vec::<String>::new();
    for line in log.lines().map(str::trim_end).filter(|line| !line.is_empty() && !is_noise(line)) {
        match messages.last_mut() {
            Some(message) if line.starts_with(char::is_whitespace) || line.contains(": note") => {
                *message += &format!("\n{line}");
            }
            _ => messages.push(line.to_owned()),
        }
    }
    messages
}

/// ptxas calls these information, but they say that the code will be slow.
fn is_advice(line: &str) -> bool {
    line.contains("Potential Performance Loss")
}

pub(crate) fn warnings(log: &str) -> Vec<String> {
    let is_warning = |line: &str| line.to_ascii_lowercase().contains("warning") || is_advice(line);
    messages(log).into_iter().filter(|message| is_warning(headline(message))).collect()
}

/// The log of a failed step, without the noise.
pub(crate) fn tidy(log: &str) -> String {
    Some(messages(log).join("\n")).filter(|text| !text.is_empty()).unwrap_or_else(|| log.to_owned())
}

/// Whether a failed compiler's log shows that it found fault with the code, and said all that it
/// had to say. Any other failure might not happen again.
pub(crate) fn blames_the_code(log: &str) -> bool {
    let mut lines = log.lines().filter(|line| !line.starts_with(' '));
    !log.lines().any(is_catastrophe) && !was_interrupted(log) && lines.any(is_verdict)
}

fn is_verdict(line: &str) -> bool {
    // The front end ends with a count of its errors.
    if line.contains(" detected in the compilation of ") {
        return true;
    }
    // It gives up in this way on some classes, and does so every time.
    if line.contains("): error: Internal Compiler Error (codegen)") {
        return true;
    }
    // Its back end spells its errors with a capital.
    if line.starts_with("Error: ") || line.contains("): Error: ") {
        return true;
    }
    let of_ptxas = ["ptxas error ", "Ptx assembly aborted due to errors", "Unresolved extern"];
    line.starts_with("ptxas ") && of_ptxas.iter().any(|sign| line.contains(sign))
}

/// The front end's word for a failure of its surroundings, such as a full disk.
fn is_catastrophe(line: &str) -> bool {
    line.contains(" detected in the compilation of ") && line.contains("catastrophic")
}

/// The front end catches some signals, says only this, and exits in the ordinary way.
pub(crate) fn was_interrupted(log: &str) -> bool {
    log.lines().any(|line| line == "Compilation terminated.")
        && !log.lines().any(|line| line == "Error limit reached." || is_catastrophe(line))
}

pub(crate) fn headline(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

/// The `file(12)` that starts a line of the C++ front end, and the rest of the line.
pub(crate) fn split_location(line: &str) -> Option<(Location, &str)> {
    let (place, rest) = line.split_once("): ")?;
    let (file, number) = place.rsplit_once('(')?;
    Some((Location { file: file.to_owned(), line: number.parse().ok()? }, rest))
}

/// Rewrites each place in the front end's log for which `locate` knows a better one.
pub(crate) fn relocate(log: &str, locate: impl Fn(&str, u32) -> Option<Location>) -> String {
    let mut current_file = String::new();
    let mut relocated = String::new();
    for mut line in log.lines() {
        if let Some((place, rest)) = split_location(line).filter(|_| !line.starts_with(' ')) {
            let better = locate(&place.file, place.line).unwrap_or_else(|| place.clone());
            relocated += &format!("{}({}): ", better.file, better.line);
            (current_file, line) = (place.file, rest);
        }
        // "at line 7" means the current file, unless " of <file>" follows.
        while let Some((before, rest)) = line.split_once("at line ") {
            let (number, after) =
                rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
            let (file, after) = match after.strip_prefix(" of ") {
                Some(named) => named.split_at(named.find([')', ' ']).unwrap_or(named.len())),
                None => (current_file.as_str(), after),
            };
            relocated += &format!("{before}at line ");
            line =
                match number.parse().ok().and_then(|number| locate(file.trim_matches('"'), number))
                {
                    Some(better) => {
                        relocated += &format!("{} of {}", better.line, better.file);
                        after
                    }
                    None => rest,
                };
        }
        relocated += line;
        relocated.push('\n');
    }
    relocated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_rewritten_wherever_they_stand() {
        let log = "unit(2): error: \"a\" has already been declared (declared at line 1)\n  int a;\n\
            \x20   detected during instantiation of \"f\" at line 3 of unit\nx.h(4): warning at line 5\n";
        let locate = |file: &str, line| {
            (file == "unit").then(|| Location { file: "k.cu".into(), line: line * 10 })
        };
        let expected = "k.cu(20): error: \"a\" has already been declared (declared at line 10 of k.cu)\n  int a;\n\
            \x20   detected during instantiation of \"f\" at line 30 of k.cu\nx.h(4): warning at line 5\n";
        assert_eq!(relocate(log, locate), expected);
    }

    #[test]
    fn only_a_finished_diagnosis_blames_the_code() {
        let error = "k.cu(1): error: expected a \";\"\n";
        let count = "1 error detected in the compilation of \"k.cu\".\n";
        for log in [
            &format!("{error}{count}"),
            &format!("{error}Error limit reached.\n{count}Compilation terminated.\n"),
            "k.cu(1): Error: Formal parameter space overflowed",
            "ptxas fatal   : Unresolved extern function '_Z1fv'",
            "ptxas error   : Entry function 'k' uses too much shared data",
        ] {
            assert!(blames_the_code(log), "{log}");
        }
        for log in [
            error,
            &format!("{error}{count}Compilation terminated.\n"),
            "k.cu(5): catastrophic error: out of memory\n\
             1 catastrophic error detected in the compilation of \"k.cu\".\n",
            "LLVM ERROR: out of memory",
            "ptxas fatal   : Memory allocation failure",
            "sccache: error: failed to execute compile",
        ] {
            assert!(!blames_the_code(log), "{log}");
        }
    }

    #[test]
    fn warnings_keep_their_excerpts_and_lose_the_noise() {
        let log = "k.cu(1): warning #177-D: unused\n  int x;\n\nRemark: The warnings can be suppressed with\n\
            ptxas info    : Used 8 registers\n    0 bytes stack frame, 0 bytes spill stores\nBuilt on Monday\n";
        assert_eq!(warnings(log), ["k.cu(1): warning #177-D: unused\n  int x;"]);
    }
}

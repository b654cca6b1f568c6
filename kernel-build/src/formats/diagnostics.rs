//! The compilers' warnings and errors.

use kernel_manifest::Location;

/// The front end ends with a count of its errors: `1 error detected in the compilation of "k.cu".`
const ERROR_COUNT: &str = " detected in the compilation of ";

/// A line that contains one of these is about how we run the tools, or tells the user nothing.
const NOISE: [&str; 10] = [
    "#$ ",
    "Remark: The warnings can be suppressed",
    ERROR_COUNT,
    "from main.cu:",
    "ptxas info ",
    "ptxas         .",
    " bytes stack frame, ",
    "compilation terminated.",
    "Compilation terminated.",
    "Error limit reached.",
];

/// What ptxas says when the code is at fault.
const PTXAS_REJECTIONS: [&str; 3] =
    ["ptxas error ", "Ptx assembly aborted due to errors", "Unresolved extern"];

/// The warnings of a log, each with its excerpt and notes.
pub(crate) fn warnings(log: &str) -> Vec<String> {
    messages(log).into_iter().filter(|message| is_warning(headline(message))).collect()
}

/// The log of a failed step without the noise, or the whole log if it holds nothing else.
pub(crate) fn tidy(log: &str) -> String {
    let messages = messages(log);
    if messages.is_empty() { log.to_owned() } else { messages.join("\n") }
}

/// The first line of a message.
pub(crate) fn headline(message: &str) -> &str {
    message.lines().next().unwrap_or_default()
}

/// The messages of a log. Each is a line with the indented lines and notes that follow it.
fn messages(log: &str) -> Vec<String> {
    let mut messages = Vec::<String>::new();
    for line in log.lines().map(str::trim_end) {
        if line.is_empty() || is_noise(line) {
            continue;
        }
        let is_continuation = line.starts_with(char::is_whitespace) || line.contains(": note");
        if is_continuation && let Some(message) = messages.last_mut() {
            message.push('\n');
            message.push_str(line);
        } else {
            messages.push(line.to_owned());
        }
    }
    messages
}

fn is_noise(line: &str) -> bool {
    NOISE.iter().any(|noise| line.contains(noise)) && !is_performance_advice(line)
}

fn is_warning(line: &str) -> bool {
    line.to_ascii_lowercase().contains("warning") || is_performance_advice(line)
}

/// ptxas labels these lines as information, but they say that the code will be slow.
fn is_performance_advice(line: &str) -> bool {
    line.contains("Potential Performance Loss")
}

/// Whether a failed compiler's log shows that it found fault with the code, and said all that it
/// had to say. Any other failure might not happen again.
pub(crate) fn blames_the_code(log: &str) -> bool {
    if log.lines().any(is_catastrophe) || was_interrupted(log) {
        return false;
    }
    // Indented lines quote the user's code, which could say anything.
    log.lines().any(|line| !line.starts_with(' ') && is_rejection(line))
}

/// Whether a compiler prints this line when it has refused the code.
fn is_rejection(line: &str) -> bool {
    if line.contains(ERROR_COUNT) {
        return true;
    }
    // The front end gives up in this way on some classes, and does so every time.
    if line.contains("): error: Internal Compiler Error (codegen)") {
        return true;
    }
    // NVIDIA's code generator spells its errors with a capital.
    if line.starts_with("Error: ") || line.contains("): Error: ") {
        return true;
    }
    line.starts_with("ptxas ") && PTXAS_REJECTIONS.iter().any(|phrase| line.contains(phrase))
}

/// "Catastrophic" is the front end's word for a failure of its surroundings, such as a full disk.
fn is_catastrophe(line: &str) -> bool {
    line.contains(ERROR_COUNT) && line.contains("catastrophic")
}

/// Whether a signal stopped the front end. It catches some signals, says only "Compilation
/// terminated.", and exits in the ordinary way.
pub(crate) fn was_interrupted(log: &str) -> bool {
    log.lines().any(|line| line == "Compilation terminated.")
        && !log.lines().any(|line| line == "Error limit reached." || is_catastrophe(line))
}

/// The `file(12)` that starts a line of the C++ front end, and the rest of the line.
pub(crate) fn split_location(line: &str) -> Option<(Location, &str)> {
    let (place, rest) = line.split_once("): ")?;
    let (file, number) = place.rsplit_once('(')?;
    Some((Location { file: file.to_owned(), line: number.parse().ok()? }, rest))
}

/// Rewrites each place in the front end's log for which `locate`, given the file and the line,
/// knows a better one. A place is `k.cu(7): ` at the start of a line, or `at line 7` inside one.
pub(crate) fn relocate(log: &str, locate: impl Fn(&str, u32) -> Option<Location>) -> String {
    let mut current_file = String::new();
    let mut relocated = String::new();
    for line in log.lines() {
        // `rest` is the part of the line that is not yet in `relocated`.
        let mut rest = line;
        if !line.starts_with(' ')
            && let Some((place, message)) = split_location(line)
        {
            let better = locate(&place.file, place.line).unwrap_or_else(|| place.clone());
            relocated += &format!("{}({}): ", better.file, better.line);
            current_file = place.file;
            rest = message;
        }
        while let Some((before, after)) = rest.split_once("at line ") {
            relocated += before;
            relocated += "at line ";
            rest = after;
            if let Some(mention) = LineMention::parse(after, &current_file)
                && let Some(better) = locate(mention.file, mention.line)
            {
                relocated += &format!("{} of {}", better.line, better.file);
                rest = mention.rest;
            }
        }
        relocated += rest;
        relocated.push('\n');
    }
    relocated
}

/// What follows "at line " in a message: `7 of k.cu`, or just `7` for a line of the current file.
struct LineMention<'a> {
    file: &'a str,
    line: u32,
    /// The text after it.
    rest: &'a str,
}

impl<'a> LineMention<'a> {
    fn parse(text: &'a str, current_file: &'a str) -> Option<Self> {
        let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
        let (number, after_number) = text.split_at(digits);
        let (file, rest) = match after_number.strip_prefix(" of ") {
            Some(named) => named.split_at(named.find([')', ' ']).unwrap_or(named.len())),
            None => (current_file, after_number),
        };
        Some(Self { file: file.trim_matches('"'), line: number.parse().ok()?, rest })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_are_rewritten_wherever_they_stand() {
        let log = "unit(2): error: \"a\" has already been declared (declared at line 1)\n\
            \x20 int a;\n\
            \x20   detected during instantiation of \"f\" at line 3 of unit\n\
            x.h(4): warning at line 5\n";
        let locate = |file: &str, line| {
            (file == "unit").then(|| Location { file: "k.cu".into(), line: line * 10 })
        };
        let expected = "k.cu(20): error: \"a\" has already been declared \
            (declared at line 10 of k.cu)\n\
            \x20 int a;\n\
            \x20   detected during instantiation of \"f\" at line 30 of k.cu\n\
            x.h(4): warning at line 5\n";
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
        let log = "k.cu(1): warning #177-D: unused\n  int x;\n\n\
            Remark: The warnings can be suppressed with\n\
            ptxas info    : Used 8 registers\n\
            \x20   0 bytes stack frame, 0 bytes spill stores\n\
            Built on Monday\n";
        assert_eq!(warnings(log), ["k.cu(1): warning #177-D: unused\n  int x;"]);
    }
}

//! Compile options, from the builder's calls to each tool's arguments.
//!
//! - `table` has a row for each typed option, such as `fast_math`. To add one, add a row.
//! - `row` says what a row holds, and makes [`Setting`] and the builder's methods from the table.
//! - `given` collects the calls, and `settings` works out which of them are in force.
//! - `flags` reads the raw flags once, with `flag_text`, and notes what each means.
//! - `arguments` puts both together for a tool.

mod arguments;
mod flag_text;
mod flags;
mod given;
mod row;
mod settings;
mod table;

pub(crate) use arguments::Arguments;
pub(crate) use flags::{Flags, Preprocessor};
pub(crate) use given::Options;
pub(crate) use row::Tool;
pub(crate) use settings::{Choice, Settings};
pub use table::{OptLevel, Standard};
pub(crate) use table::{Setting, setters_from_table};

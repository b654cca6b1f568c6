//! One run of nvcc's front end, as a cached step.
//!
//! The code that it writes can be large, and is seldom wanted as it is. So the step ends with a
//! [`PostProcess`], and what is stored is what that makes of the code.

use std::{hash::Hash, process::Command};

use kernel_manifest::Arch;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{SOURCE_FILE, launcher::run_tool};
use crate::{
    cache::{Context, Step, Stored},
    cpp::Reached,
    error::Result,
    exec::{Scratch, run},
    formats::stub::{HostStub, stubs},
    toolkit::Nvcc,
};

const OUTPUT_FILE: &str = "unit.out";
/// The device code as C, before it is optimised.
const LOWERED_FILE: &str = "unit.gpu";
/// The host's side of each kernel and variable.
const STUB_FILE: &str = "unit.stub.c";

/// What the front end compiles to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend) enum CodeKind {
    Ptx,
    /// The IR for link-time optimisation.
    LtoIr,
}

/// The rest of a front-end step: what is made of the code, and stored in its place.
pub(super) trait PostProcess: Hash {
    type Product: Serialize + DeserializeOwned;

    fn code_kind(&self) -> CodeKind {
        CodeKind::Ptx
    }

    /// Whether [`FrontEndResult::reached`] is wanted, which takes time to read.
    fn needs_reached(&self) -> bool {
        false
    }

    fn process(&self, code: Vec<u8>, context: &Context<'_>) -> Result<Stored<Self::Product>>;
}

/// Keeps the code as it is, as the step's bytes.
impl PostProcess for CodeKind {
    type Product = ();

    fn code_kind(&self) -> CodeKind {
        *self
    }

    fn process(&self, code: Vec<u8>, _: &Context<'_>) -> Result<Stored<()>> {
        Ok(Stored { data: (), bytes: code })
    }
}

/// The result of a front-end step.
#[derive(Serialize, Deserialize)]
pub(in crate::backend) struct FrontEndResult<T> {
    pub product: T,
    pub log: String,
    pub stubs: Vec<HostStub>,
    pub reached: Reached,
}

#[derive(Hash)]
pub(super) struct Compile<'a, F> {
    pub nvcc: &'a Nvcc,
    pub arguments: &'a [String],
    pub arch: Arch,
    /// What the compiler takes the file's name to be.
    pub alias: &'a str,
    pub source: &'a [u8],
    pub post_process: F,
}

impl<F: PostProcess> Compile<'_, F> {
    /// The command, but for the flag that says what to compile to.
    fn command(&self, context: &Context<'_>, scratch: &Scratch) -> Command {
        let mut command = context.command(self.nvcc, scratch);
        command.args(self.arguments).arg(format!("-arch={}", self.arch));
        command.args(self.nvcc.flags_for_stable_names(self.alias, &["cicc"]));
        // The compiler writes none of these three files unless it is given all their names.
        let others = format!("--gen_device_file_name,{LOWERED_FILE},--gen_c_file_name,unit.c");
        command.arg(format!("-Xcicc=--stub_file_name,{STUB_FILE},{others}"));
        // nvcc has ptxas check the PTX. This cuts that short, as it is checked when it is
        // assembled.
        command.arg("-Xptxas=--version");
        command.args([SOURCE_FILE, "-o", OUTPUT_FILE]);
        command
    }
}

impl<F: PostProcess> Step for Compile<'_, F> {
    type Output = FrontEndResult<F::Product>;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Self::Output>> {
        let scratch = context.scratch()?;
        scratch.write(SOURCE_FILE, self.source)?;
        let mut command = self.command(context, &scratch);
        let log = match self.post_process.code_kind() {
            CodeKind::Ptx => run_tool(context, self.nvcc, command.arg("-ptx"), "cicc", &scratch)?,
            // sccache does not know this form of the command.
            CodeKind::LtoIr => run(command.arg("-ltoir"))?.into_log()?,
        };
        let code = scratch.read(OUTPUT_FILE)?;
        let stubs = stubs(&scratch.read_text(STUB_FILE)?);
        let mut reached = Reached::default();
        if self.post_process.needs_reached() {
            reached = Reached::read(&scratch.read(LOWERED_FILE)?);
        }
        // Post-processing may take long, and needs none of these files.
        drop(scratch);
        let Stored { data: product, bytes } = self.post_process.process(code, context)?;
        Ok(Stored { data: FrontEndResult { product, log, stubs, reached }, bytes })
    }
}

//! The type pass: finds the types of each kernel's parameters, and of each variable.
//!
//! Macros and templates write most real kernels, so only the compiler knows their types. We make
//! a debug compile and read the DWARF in its PTX. What DWARF lacks is asked for with *probes*:
//! bits of C++ that we add to the file, each of which leaves its answer in the PTX as a comment.
//! The result is an [`Interface`]. This folder writes the C++ and reads the PTX, and the caller
//! runs the compiler.
//!
//! # An example
//!
//! ```text
//! enum class Mode : signed char { Add, Scale };
//! struct Params { float factor = 1; Mode mode; };
//! __global__ void apply(float* data, Params params) { /* a long body */ }
//! ```
//!
//! **1. The first compile.** A debug compile of the real body is slow, and drops the parameters
//! that it does not use. So `empty_bodies` swaps the body for one that only mentions each of them:
//!
//! ```text
//! { ::__kb_keep(data); ::__kb_keep(params); asm volatile("// kernel-build definition 0 ..."); }
//! ```
//!
//! **2. What DWARF lacks.** DWARF says that `Params` has 8 bytes, with `factor` at 0 and `mode` at
//! 4. It does not say how `Params` is aligned, what the value of `Params{}` is, or whether `Mode`
//! is signed. In CUDA 13 it also leaves out namespaces.
//!
//! **3. The probes.** `__kb_keep` is one of the templates in `probe.cuh`, and asks those questions
//! about its argument's type. So the same PTX already has these answers about `Params`:
//!
//! ```text
//! // kernel-build fact key 123         a number by which later probes can refer to the type
//! // kernel-build fact layout 4 4 0    it is aligned to 4 bytes
//! // kernel-build fact constant        a variable beside this comment has the bytes of `Params{}`
//! ```
//!
//! `reader` makes an [`Interface`] of the DWARF and the `answers`. A template cannot list the
//! members of a class, so nothing has been asked about `Mode`, and for now `mode` is plain bytes.
//! `unknowns` notes what is missing, with a probe that could tell: "ask about the type of the
//! member `mode` of the type with the key 123".
//!
//! **4. The next round.** `rounds` compiles again, with the C++ that `probe_code` writes for that:
//!
//! ```text
//! template <> struct __kb_questions<123ll> { template <class T0> static __device__ void ask() {
//!     typedef typename __kb_core<decltype(T0::mode)>::type T1; ::__kb_see<3, T1>();
//! } };
//! ```
//!
//! The answer is that `Mode` is signed. Nothing else is unknown, so the rounds end. Had the
//! compiler refused the probe, `mode` would have stayed bytes, and the user would get a warning.
//!
//! **5. The check against the real compile.** All this came from edited text, so it is a guess.
//! The real compile writes host stubs, which have each kernel's mangled parameter types and the
//! offsets of its arguments. `confirm` compares them with ours. If the types differ, the caller
//! starts again with the unedited text. If `params` would not fit at the stub's offset, or
//! `signature` finds that the optimised PTX takes other parameters, `apply` gets no wrapper.
//!
//! # Files
//!
//! | Job | File | Has |
//! |---|---|---|
//! | Result | `interface` | The kernels, variables and types |
//! | Asking | `empty_bodies` | The edits that empty the kernels |
//! | | `probe` | What can be asked, as data |
//! | | `probe_code`, `probe.cuh` | The C++ that asks it |
//! | | `unknowns` | What is left to ask after a round |
//! | | `rounds` | The loop, and what to do when a probe is refused |
//! | Reading | `reader` | From PTX to an interface, with the help of the rest |
//! | | `comments` | The comments that our C++ leaves in the PTX |
//! | | `answers` | All that those say of each type |
//! | | `sample` | The bytes of a type's default value |
//! | | `members`, `name_lookup` | A class's data members, and which one a name refers to |
//! | | `placement` | Whether device code follows the layout in DWARF |
//! | | `convert` | From DWARF's types to the manifest's |
//! | | `naming`, `spelling`, `symbols` | Names and types as C++ writes them, and kinds of symbol |
//! | Checking | `confirm` | Against the stubs of the real compile |
//! | | `signature` | Against the parameters in the optimised PTX |

mod answers;
mod comments;
mod confirm;
mod convert;
mod empty_bodies;
mod interface;
mod members;
mod name_lookup;
mod naming;
mod placement;
mod probe;
mod probe_code;
mod reader;
mod rounds;
mod sample;
mod signature;
mod spelling;
mod symbols;
mod unknowns;

pub(crate) use confirm::RealCompile;
pub(crate) use empty_bodies::empty_body_edits;
pub(crate) use interface::{Instance, Interface, KernelInterface, TypeWarning, VariableInterface};
pub(crate) use naming::Name;
pub(crate) use probe_code::Probes;
pub(crate) use rounds::in_rounds;
pub(crate) use signature::{check_against_ptx, parameters_from_ptx};

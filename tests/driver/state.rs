//! The contexts of the process, and the list of calls made in each.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    ffi::c_int,
    sync::{Mutex, MutexGuard},
};

use crate::context::{Context, Failure, Handle};

pub(crate) struct State {
    /// A context's handle is its index plus one.
    pub contexts: Vec<Context>,
    /// The handle of each device's primary context.
    pub primaries: BTreeMap<i32, Handle>,
    /// The names of the calls for each device.
    pub calls: BTreeMap<i32, Vec<&'static str>>,
}

static STATE: Mutex<State> =
    Mutex::new(State { contexts: Vec::new(), primaries: BTreeMap::new(), calls: BTreeMap::new() });

thread_local! {
    /// The last is the current one.
    pub(crate) static CONTEXT_STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap()
}

pub(crate) fn current_context() -> Handle {
    CONTEXT_STACK.with_borrow(|stack| stack.last().copied().unwrap_or(0))
}

impl State {
    pub(crate) fn create_context(&mut self, device: i32) -> Handle {
        let handle = self.contexts.len() + 1;
        self.contexts.push(Context::new(handle, device));
        handle
    }

    pub(crate) fn live_context(&mut self, handle: Handle) -> Option<&mut Context> {
        self.contexts.get_mut(handle.checked_sub(1)?).filter(|context| context.owners > 0)
    }
}

/// Makes the call `name` in the current context.
pub(crate) fn call(
    name: &'static str,
    body: impl FnOnce(&mut Context) -> Result<(), Failure>,
) -> c_int {
    call_in(current_context(), name, body)
}

/// Lists a call and makes it. A failure is also a fault, since the caller may drop its status.
pub(crate) fn call_in(
    context: Handle,
    name: &'static str,
    body: impl FnOnce(&mut Context) -> Result<(), Failure>,
) -> c_int {
    let mut state = state();
    let Some(context) = state.live_context(context) else {
        return Failure::InvalidContext as c_int;
    };
    let mut status = 0;
    if let Err(failure) = body(context) {
        context.faults.push(format!("{name} failed with {failure:?}"));
        status = failure as c_int;
    }
    let device = context.device;
    state.calls.entry(device).or_default().push(name);
    status
}

//! The functions that the library exports. What they return is written through a `&mut`.

use std::{
    cell::Cell,
    ffi::{CStr, CString, c_char, c_int, c_uint, c_void},
    mem::{self, MaybeUninit},
};

use crate::{
    context::{Context, DEFAULT_STREAM, Failure, Function, Handle, Work},
    kernels::KERNELS,
    memory::{Access, SPACING},
    state::{CONTEXT_STACK, call, call_in, current_context, state},
};

type Out<'a, T> = &'a mut MaybeUninit<T>;

const SUCCESS: c_int = 0;

fn give<T>(out: Out<'_, T>, value: T) -> c_int {
    out.write(value);
    SUCCESS
}

// For the tests. The strings are never freed.

/// The calls made on `device` since this was last asked, one to a line.
#[unsafe(no_mangle)]
pub extern "C" fn take_calls(device: c_int) -> *const c_char {
    let calls = state().calls.remove(&device).unwrap_or_default();
    CString::new(calls.join("\n")).unwrap().into_raw()
}

/// The faults found on `device` since this was last asked, one to a line.
#[unsafe(no_mangle)]
pub extern "C" fn take_faults(device: c_int) -> *const c_char {
    let mut faults = Vec::new();
    for context in state().contexts.iter_mut().filter(|context| context.device == device) {
        faults.append(&mut context.faults);
    }
    CString::new(faults.join("\n")).unwrap().into_raw()
}

thread_local!(static INTERRUPTION: Cell<Option<extern "C" fn()>> = const { Cell::new(None) });

/// Runs `interruption` in the middle of this thread's next launch, where another thread could run.
#[unsafe(no_mangle)]
pub extern "C" fn interrupt_next_launch(interruption: extern "C" fn()) {
    INTERRUPTION.set(Some(interruption));
}

// Devices and contexts.

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(_flags: c_uint) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(_error: c_int, text: Out<'_, *const c_char>) -> c_int {
    give(text, c"from the stand-in driver".as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<'_, c_int>, ordinal: c_int) -> c_int {
    give(device, ordinal)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(out: Out<'_, c_int>, which: c_int, device: c_int) -> c_int {
    const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    const MEMORY_POOLS_SUPPORTED: c_int = 115;
    match which {
        COMPUTE_CAPABILITY_MAJOR => give(out, 9),
        MEMORY_POOLS_SUPPORTED => give(out, c_int::from(device % 2 == 0)),
        _ => give(out, 0),
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<'_, Handle>, device: c_int) -> c_int {
    let mut state = state();
    let mut handle = state.primaries.get(&device).copied().unwrap_or(0);
    if let Some(primary) = state.live_context(handle) {
        primary.owners += 1;
    } else {
        handle = state.create_context(device);
        state.primaries.insert(device, handle);
    }
    give(context, handle)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> c_int {
    let primary = state().primaries[&device];
    call_in(primary, "cuDevicePrimaryCtxRelease", |context| {
        context.owners -= 1;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxCreate_v4(
    context: Out<'_, Handle>,
    _parameters: *const c_void,
    _flags: c_uint,
    device: c_int,
) -> c_int {
    let handle = state().create_context(device);
    cuCtxPushCurrent_v2(handle);
    give(context, handle)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxDestroy_v2(context: Handle) -> c_int {
    call_in(context, "cuCtxDestroy", |context| {
        context.owners = 0;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetId(context: Handle, id: Out<'_, usize>) -> c_int {
    give(id, context)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(context: Out<'_, Handle>) -> c_int {
    give(context, current_context())
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> c_int {
    CONTEXT_STACK.with_borrow_mut(|stack| stack.push(context));
    SUCCESS
}

/// A null context only pops the current one.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> c_int {
    CONTEXT_STACK.with_borrow_mut(Vec::pop);
    if context == 0 { SUCCESS } else { cuCtxPushCurrent_v2(context) }
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> c_int {
    call("cuCtxSynchronize", Context::synchronize)
}

// Streams and events.

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<'_, Handle>, flags: c_uint) -> c_int {
    call("cuStreamCreate", |context| {
        stream.write(context.create_stream(flags == 0));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> c_int {
    call_in(Context::number_in(stream), "cuStreamDestroy", |context| context.destroy_stream(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> c_int {
    call("cuStreamSynchronize", |context| context.synchronize_stream(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: c_uint) -> c_int {
    call("cuStreamWaitEvent", |context| context.wait(stream, event))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(event: Out<'_, Handle>, _flags: c_uint) -> c_int {
    call("cuEventCreate", |context| {
        event.write(context.create_event());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> c_int {
    call("cuEventRecord", |context| context.record(event, stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventDestroy_v2(event: Handle) -> c_int {
    call("cuEventDestroy", |context| context.destroy_event(event))
}

// Memory.

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(address: Out<'_, usize>, bytes: usize) -> c_int {
    assert!(bytes < SPACING, "the stand-in driver has only small allocations");
    call("cuMemAlloc", |context| {
        address.write(context.allocate());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocAsync(address: Out<'_, usize>, bytes: usize, stream: Handle) -> c_int {
    assert!(bytes < SPACING, "the stand-in driver has only small allocations");
    call("cuMemAllocAsync", |context| {
        let address = *address.write(context.allocate());
        context.queue(stream, Work::on("allocation", address, Access::Write))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: usize) -> c_int {
    call_in(Context::number_in(address), "cuMemFree", |context| context.free_now(address))
}

/// cudarc does not bind the context before it frees.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: usize, stream: Handle) -> c_int {
    call_in(Context::number_in(address), "cuMemFreeAsync", |context| {
        context.queue(stream, Work::on("free", address, Access::Free))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(to: usize, _value: u8, _bytes: usize, stream: Handle) -> c_int {
    call("cuMemsetD8Async", |context| context.queue(stream, Work::on("memset", to, Access::Write)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyHtoDAsync_v2(
    to: usize,
    _from: *const u8,
    _bytes: usize,
    stream: Handle,
) -> c_int {
    call("cuMemcpyHtoDAsync", |context| context.queue(stream, Work::on("copy", to, Access::Write)))
}

/// A copy to ordinary host memory is over when the call returns. This one gives zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: *mut u8,
    from: usize,
    bytes: usize,
    stream: Handle,
) -> c_int {
    // SAFETY: the caller has room for `bytes`.
    unsafe { to.write_bytes(0, bytes) };
    call("cuMemcpyDtoHAsync", |context| {
        context.queue(stream, Work::on("copy", from, Access::Read))?;
        context.synchronize_stream(stream)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(
    to: usize,
    from: usize,
    _bytes: usize,
    stream: Handle,
) -> c_int {
    let memory = vec![(from, Access::Read), (to, Access::Write)];
    call("cuMemcpyDtoDAsync", |context| {
        context.queue(stream, Work { name: "copy", memory, module: None })
    })
}

// Modules and launches.

#[unsafe(no_mangle)]
pub extern "C" fn cuModuleLoadData(module: Out<'_, Handle>, _image: *const c_void) -> c_int {
    call("cuModuleLoadData", |context| {
        module.write(context.handle(context.modules.len()));
        context.modules.push(true);
        Ok(())
    })
}

/// The real one first waits for the module's kernels, which the GPU tests check.
#[unsafe(no_mangle)]
pub extern "C" fn cuModuleUnload(module: Handle) -> c_int {
    call("cuModuleUnload", |context| {
        let module = context.index(module)?;
        let was_loaded = mem::replace(&mut context.modules[module], false);
        if was_loaded { Ok(()) } else { Err(Failure::InvalidHandle) }
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    function: Out<'_, Handle>,
    module: Handle,
    name: *const c_char,
) -> c_int {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    call("cuModuleGetFunction", |context| {
        let kernel = KERNELS.iter().find(|kernel| kernel.name == name).ok_or(Failure::NotFound)?;
        function.write(context.handle(context.functions.len()));
        context.functions.push(Function { kernel, module: context.index(module)? });
        Ok(())
    })
}

/// Every variable has four bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetGlobal_v2(
    address: Out<'_, usize>,
    bytes: Out<'_, usize>,
    module: Handle,
    name: *const c_char,
) -> c_int {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned();
    bytes.write(4);
    call("cuModuleGetGlobal", |context| {
        let new = context.allocate();
        address.write(*context.variables.entry((module, name)).or_insert(new));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuFuncGetAttribute(out: Out<'_, c_int>, which: c_int, _: Handle) -> c_int {
    const MAX_THREADS_PER_BLOCK: c_int = 0;
    give(out, if which == MAX_THREADS_PER_BLOCK { 1024 } else { 0 })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    _grid_x: c_uint,
    _grid_y: c_uint,
    _grid_z: c_uint,
    _block_x: c_uint,
    _block_y: c_uint,
    _block_z: c_uint,
    _shared_bytes: c_uint,
    stream: Handle,
    values: *const *const usize,
    _extra: *const c_void,
) -> c_int {
    if let Some(interruption) = INTERRUPTION.take() {
        interruption();
    }
    call("cuLaunchKernel", |context| {
        let Function { kernel, module } = context.functions[context.index(function)?];
        let mut memory = Vec::new();
        for (position, access) in kernel.pointers {
            // SAFETY: the caller passes a value for each parameter, and this one is an address.
            memory.push((unsafe { **values.add(*position) }, *access));
        }
        context.queue(stream, Work { name: kernel.name, memory, module: Some(module) })
    })
}

// Graphs.

#[unsafe(no_mangle)]
pub extern "C" fn cuThreadExchangeStreamCaptureMode(_mode: *mut c_int) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<'_, c_int>) -> c_int {
    // The default and per-thread streams belong to the current context.
    let context = match Context::number_in(stream) {
        0 => current_context(),
        own => own,
    };
    call_in(context, "cuStreamIsCapturing", |context| {
        status.write(context.is_capturing(stream)?.into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamBeginCapture_v2(stream: Handle, _mode: c_int) -> c_int {
    call("cuStreamBeginCapture", |context| {
        if stream == DEFAULT_STREAM {
            return Err(Failure::CaptureUnsupported);
        }
        context.begin_capture(stream)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<'_, Handle>) -> c_int {
    call("cuStreamEndCapture", |context| {
        graph.write(context.end_capture(stream)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphGetNodes(graph: Handle, _: *mut Handle, count: Out<'_, usize>) -> c_int {
    call("cuGraphGetNodes", |context| {
        count.write(context.graphs[context.index(graph)?].nodes.len());
        Ok(())
    })
}

/// A graph serves as its own executable, and is kept for good.
#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiateWithFlags(
    executable: Out<'_, Handle>,
    graph: Handle,
    _flags: u64,
) -> c_int {
    give(executable, graph)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphDestroy(_graph: Handle) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecDestroy(_executable: Handle) -> c_int {
    SUCCESS
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> c_int {
    call("cuGraphLaunch", |context| context.replay(executable, stream))
}

//! The one way to do work whose result is cached.
//!
//! A step is a value, and its key is the hash of that value. It is given nothing else that could
//! change its result, so a derived `Hash` leaves no input out. The few impls of `Hash` that are
//! written by hand put an identity in the place of a tool, and contents in the place of paths.

use std::{
    hash::Hash,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Serialize, de::DeserializeOwned};

use super::{Cache, Stored, key::Key};
use crate::{
    environment::Environment,
    error::Result,
    exec::{Jobs, Priority, Scratch, ScratchSpace, Token},
};

/// One run of a compiler, or of a few tools in turn. It needs a job token. If several builds need
/// the same step at the same time, one runs it and the others wait for its result.
pub(crate) trait Step: Hash {
    type Output: Serialize + DeserializeOwned;

    fn run(&self, context: &Context<'_>) -> Result<Stored<Self::Output>>;
}

/// Work that is made of steps. It holds no token, so that its steps can run side by side.
pub(crate) trait Composite: Hash {
    type Output: Serialize + DeserializeOwned;

    fn run(&self, runner: &Runner<'_>) -> Result<Stored<Self::Output>>;
}

/// A program that a step can start.
pub(crate) trait Executable {
    /// The command that runs it in `scratch`.
    fn command_in(&self, scratch: &Scratch, environment: &Environment) -> Command;
}

impl Executable for Path {
    fn command_in(&self, scratch: &Scratch, environment: &Environment) -> Command {
        let mut command = environment.command(self);
        command.current_dir(scratch.path());
        command
    }
}

/// Runs steps through the cache. What it holds decides where and when they run, and no more.
pub(crate) struct Runner<'a> {
    cache: &'a Cache,
    jobs: &'a Jobs,
    scratch: &'a ScratchSpace,
    environment: &'a Environment,
    /// The program that compilers are started through, such as sccache. One that is missing is an
    /// error only for a step that would use it.
    launcher: Result<Option<PathBuf>>,
}

/// What a running step may use. One exists only while a job token is held.
pub(crate) struct Context<'a> {
    runner: &'a Runner<'a>,
    _token: &'a Token,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(
        cache: &'a Cache,
        jobs: &'a Jobs,
        scratch: &'a ScratchSpace,
        environment: &'a Environment,
        launcher: Result<Option<PathBuf>>,
    ) -> Self {
        Self { cache, jobs, scratch, environment, launcher }
    }

    /// Waits for a job token, and runs `work` while holding it. Large texts are best made inside
    /// `work`, so that few exist at once.
    pub(crate) fn with_token<T>(
        &self,
        priority: Priority,
        work: impl FnOnce(&Context<'_>) -> T,
    ) -> T {
        self.jobs.with_token(priority, |token| work(&Context { runner: self, _token: token }))
    }

    /// Maps `items` side by side, and keeps their order.
    pub(crate) fn map<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> T + Sync,
    ) -> Vec<T> {
        Jobs::map(items, self.jobs.width, work)
    }

    /// Runs `work` unless its result is stored.
    pub(crate) fn run<C: Composite>(&self, work: &C) -> Result<Stored<C::Output>> {
        let key = Key::of(work);
        if let Some(stored) = self.cache.get(&key) {
            return Ok(stored);
        }
        let stored = work.run(self)?;
        self.cache.put(&key, &stored);
        Ok(stored)
    }
}

impl Context<'_> {
    /// Runs `step` unless its result is stored.
    pub(crate) fn run<S: Step>(&self, step: &S) -> Result<Stored<S::Output>> {
        self.run_and_keep_if(step, || true)
    }

    /// Like [`Self::run`], for a step whose tool reads the user's files again. Its result is
    /// stored only if `is_current` then says that they are still what was hashed.
    pub(crate) fn run_and_keep_if<S: Step>(
        &self,
        step: &S,
        is_current: impl FnOnce() -> bool,
    ) -> Result<Stored<S::Output>> {
        let cache = self.runner.cache;
        let key = Key::of(step);
        if let Some(stored) = cache.get(&key) {
            return Ok(stored);
        }
        // This cannot deadlock: whoever holds the lock has a job token already, and so does not
        // need ours.
        let _lock = cache.lock(&key);
        // Another build may have run the step while we waited for the lock.
        if let Some(stored) = cache.get(&key) {
            return Ok(stored);
        }
        cache.count_compile();
        let stored = step.run(self)?;
        if is_current() {
            cache.put(&key, &stored);
        }
        Ok(stored)
    }

    /// Makes an empty folder for a tool to run in.
    pub(crate) fn scratch(&self) -> Result<Scratch> {
        self.runner.scratch.folder()
    }

    pub(crate) fn scratch_space(&self) -> &ScratchSpace {
        self.runner.scratch
    }

    /// The command that runs `tool` in `scratch`.
    pub(crate) fn command(&self, tool: &(impl Executable + ?Sized), scratch: &Scratch) -> Command {
        tool.command_in(scratch, self.runner.environment)
    }

    /// The program to start compilers through, if one is configured.
    pub(crate) fn launcher(&self) -> Result<Option<&Path>> {
        match &self.runner.launcher {
            Ok(launcher) => Ok(launcher.as_deref()),
            Err(error) => Err(error.clone()),
        }
    }
}

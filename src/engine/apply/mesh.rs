//! The one connection through which an apply's actions write the mesh store.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;

use crate::adapters::anti_hall::Writer;
use crate::adapters::site::Site;
use crate::sys::parallel::{self, locked};

/// The summary covers every workspace, so rewriting it after each of many actions would be
/// quadratic. Past this many, it is rewritten every `PACE`, before a command starts, and at the end.
const MANY_ACTIONS: usize = 16;
const PACE: Duration = Duration::from_millis(200);

/// An apply's writer of the mesh store, opened on first use.
pub struct Mesh<'a> {
    site: &'a Site,
    pub writer: Mutex<Option<Writer>>,
    summary_is_owed: Option<Arc<AtomicBool>>,
}

impl<'a> Mesh<'a> {
    pub fn new(site: &'a Site, actions: usize) -> Self {
        let summary_is_owed = (actions > MANY_ACTIONS).then(Arc::default);
        Self { site, writer: Mutex::default(), summary_is_owed }
    }

    pub fn write<T>(&self, change: impl FnOnce(&Writer) -> Result<T>) -> Result<T> {
        match &mut *locked(&self.writer) {
            Some(writer) => change(writer),
            closed => {
                let writer = closed.insert(self.site.mesh_writer()?);
                writer.summary_is_owed = self.summary_is_owed.clone();
                change(writer)
            }
        }
    }

    /// Rewrites the summary now, if a rewrite was deferred.
    pub fn settle_summary(&self) -> Result<()> {
        let owed = self.summary_is_owed.as_ref().filter(|it| it.load(Ordering::Relaxed));
        let Some(is_owed) = owed else { return Ok(()) };
        self.write(|writer| {
            writer.write_summary().map(|()| is_owed.store(false, Ordering::Relaxed))
        })
    }

    /// Runs `work`, and rewrites the summary at intervals meanwhile. A rewrite that fails is tried
    /// again later.
    pub fn keeping_pace<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.summary_is_owed {
            Some(_) => parallel::meanwhile(PACE, || drop(self.settle_summary()), work),
            None => work(),
        }
    }
}

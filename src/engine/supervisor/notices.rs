//! Mail to the Primary. A batch shares one connection and one new summary, whose cost grows with
//! the swarm.

use std::cell::OnceCell;
use std::path::Path;

use anyhow::Result;

use crate::adapters::anti_hall::Writer;
use crate::adapters::site::Site;

/// A batch of mail to the Primary.
pub struct Notices<'a> {
    site: &'a Site,
    primary: &'a Path,
    writer: OnceCell<Writer>,
}

impl<'a> Notices<'a> {
    pub fn new(site: &'a Site, primary: &'a Path) -> Self {
        Self { site, primary, writer: OnceCell::new() }
    }

    /// Delivers once for each `hash`.
    pub(super) fn send(&self, hash: &str, body: &str) -> Result<()> {
        let writer = match self.writer.get() {
            Some(writer) => writer,
            None => self.site.mesh_writer().map(|opened| self.writer.get_or_init(|| opened))?,
        };
        writer.tell_primary(self.primary, hash, body)
    }

    /// Lets hooks and watchers see what was sent.
    pub fn publish(self) -> Result<()> {
        self.writer.get().map_or(Ok(()), Writer::refresh_summary)
    }
}

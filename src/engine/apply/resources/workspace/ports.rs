//! Giving a workspace the ports of `setup.ports`.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::names::{Branch, VariableName, sha256_hex};

use crate::engine::apply::Job;
use crate::sys::parallel::locked;

/// Above the ports that people choose by hand, and below those that systems hand out.
const PORTS: Range<u16> = 20_000..30_000;

pub fn assign_ports(job: &Job, branch: &Branch, path: &Path, names: &[VariableName]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let state = &job.site.state;
    let mut taken = locked(&job.executor.taken_ports);
    let taken = match &mut *taken {
        Some(taken) => taken,
        unread => unread.insert(&state.ports()? | &state.ports_of_other_projects()),
    };
    let mut ports = state.record(branch)?.map(|record| record.ports).unwrap_or_default();
    for name in names {
        if !ports.contains_key(name) {
            ports.insert(
                name.clone(),
                take_free_port(&format!("{} {branch} {name}", job.site.project.key), taken)?,
            );
        }
    }
    state.update(branch, path, |record| record.ports = ports).map(drop)
}

/// The search starts at a hash of the name, so that a workspace tends to get the same port anywhere.
fn take_free_port(name: &str, taken: &mut BTreeSet<u16>) -> Result<u16> {
    let start = usize::from_str_radix(&sha256_hex(name)[..6], 16)? % PORTS.len();
    let is_free = |port: &u16| {
        !taken.contains(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok()
    };
    let port = PORTS.cycle().skip(start).take(PORTS.len()).find(is_free);
    let port =
        port.with_context(|| format!("no port is free between {} and {}", PORTS.start, PORTS.end))?;
    taken.insert(port);
    Ok(port)
}

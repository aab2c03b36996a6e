//! Giving a workspace the ports of `setup.ports`.

use std::collections::{BTreeMap, BTreeSet};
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
    let mut ports = state.record(branch)?.map(|record| record.ports).unwrap_or_default();
    ports.extend(free_ports(
        job,
        branch.as_str(),
        names.iter().filter(|name| !ports.contains_key(*name)),
    )?);
    state.update(branch, path, |record| record.ports = ports).map(drop)
}

/// A port for each name, which no workspace has and nothing listens on.
pub fn free_ports<'a>(
    job: &Job,
    owner: &str,
    names: impl Iterator<Item = &'a VariableName>,
) -> Result<BTreeMap<VariableName, u16>> {
    let (state, mut taken) = (&job.site.state, locked(&job.executor.taken_ports));
    let one = |name: &VariableName| {
        let taken = match &mut *taken {
            Some(taken) => taken,
            unread => unread.insert(&state.ports()? | &state.ports_of_other_projects()),
        };
        Ok((
            name.clone(),
            take_free_port(&format!("{} {owner} {name}", job.site.project.key), taken)?,
        ))
    };
    names.map(one).collect()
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

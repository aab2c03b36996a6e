//! Giving a workspace the ports of `setup.ports`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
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
    let state = &job.site.state;
    let mut taken = locked(&job.site.state.taken_ports);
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
    let is_free = |port: &u16| !taken.contains(port) && !is_in_use(*port);
    let port = PORTS.cycle().skip(start).take(PORTS.len()).find(is_free);
    let port =
        port.with_context(|| format!("no port is free between {} and {}", PORTS.start, PORTS.end))?;
    taken.insert(port);
    Ok(port)
}

/// Whether anything listens on the port. Several addresses must be tried: BSD lets 127.0.0.1 be
/// bound beside a wildcard listener and the reverse, and a server on `localhost` may have only
/// `::1`.
fn is_in_use(port: u16) -> bool {
    let addresses: [IpAddr; 4] = [
        Ipv4Addr::LOCALHOST.into(),
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv6Addr::LOCALHOST.into(),
        Ipv6Addr::UNSPECIFIED.into(),
    ];
    addresses.into_iter().any(|address| match TcpListener::bind((address, port)) {
        Ok(_) => false,
        // The machine may have no IPv6.
        Err(error) => address.is_ipv4() || error.kind() == ErrorKind::AddrInUse,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_on_any_local_address_holds_its_port() {
        for address in ["127.0.0.1:0", "0.0.0.0:0", "[::1]:0", "[::]:0"] {
            let listener = match TcpListener::bind(address) {
                Err(_) if address.starts_with('[') => continue,
                listener => listener.unwrap(),
            };
            assert!(is_in_use(listener.local_addr().unwrap().port()), "{address}");
        }
    }
}

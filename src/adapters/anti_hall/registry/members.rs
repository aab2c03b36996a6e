//! Who belongs to the project, from the registry, the descriptors and the archive markers.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{GateMark, Member, Membership};
use reconcilers::names::WorkspaceId;

use super::descriptor::{self, Descriptor};
use super::{gates, rows};
use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::files::read_bytes;
use crate::adapters::anti_hall::{Registry, Store};
use crate::sys::files::real_path;
use crate::sys::resolver::Resolver;

/// In id order, the Primary included. An id that names no worktree anywhere is left out.
pub fn members(store: &Store) -> Result<Vec<Member>> {
    members_if(store, |_, _| true)
}

pub fn archived(store: &Store) -> Result<Vec<Member>> {
    let marked = store.layout.markers().ids()?;
    if marked.is_empty() {
        return Ok(Vec::new());
    }
    let mut members = members_if(store, |id, _| marked.contains(id))?;
    members.retain(|member| member.membership != Membership::Open);
    Ok(members)
}

/// `is_wanted` is given each id, and the worktree that its registry row names.
pub fn members_if(
    store: &Store,
    is_wanted: impl Fn(&WorkspaceId, Option<&Path>) -> bool,
) -> Result<Vec<Member>> {
    read(store, &foldhash::HashSet::default(), is_wanted)
}

/// Leaves out the `forgotten` ids that are not registered again, and reads none of their files.
pub fn members_but(store: &Store, forgotten: &foldhash::HashSet<String>) -> Result<Vec<Member>> {
    read(store, forgotten, |_, _| true)
}

fn read(
    store: &Store,
    forgotten: &foldhash::HashSet<String>,
    is_wanted: impl Fn(&WorkspaceId, Option<&Path>) -> bool,
) -> Result<Vec<Member>> {
    let (rows, mut gates) = database::read(store, Scope::Roster, |db| {
        let rows = rows::all(db)?;
        let registered = foldhash::HashSet::from_iter(rows.keys().map(WorkspaceId::as_str));
        let gates = gates::current(db, |id| !forgotten.contains(id) || registered.contains(id))?;
        Ok((rows, gates))
    })?;
    let registered = foldhash::HashSet::from_iter(rows.keys().map(WorkspaceId::as_str));
    let descriptors = store.layout.descriptors();
    let markers = store.layout.markers();
    // An archive creates the marker before it removes the descriptor, so listing them in this order
    // always finds one of the two.
    let described = descriptors.ids()?;
    let mut marked = markers.stems()?;
    marked.retain(|id| !forgotten.contains(id) || registered.contains(id.as_str()));
    let marked =
        BTreeSet::from_iter(marked.into_iter().filter_map(|id| WorkspaceId::try_from(id).ok()));
    let interrupted = store.layout.intents().ids()?;
    let ids: BTreeSet<&WorkspaceId> = rows.keys().chain(&described).chain(&marked).collect();

    let mut resolver = Resolver::default();
    let mut members = Vec::new();
    let place = |id| rows.get(id)?.worktree_path.as_deref();
    for id in ids.into_iter().filter(|id| is_wanted(id, place(*id))) {
        let row = rows.get(id);
        let gates = gates.remove(id.as_str());
        let ours = |path: &Path| -> Result<Option<Descriptor>> {
            let found = read_if_ours(store, path, row.is_some() || gates.is_some())?;
            Ok(found.filter(|found| found.belongs_to(&store.key, row)))
        };
        let mut worktree = row.and_then(|row| row.worktree_path.clone());
        let mut membership = Membership::Open;
        // A row with no marker is enough, so the usual workspace needs no file read.
        if worktree.is_none() || marked.contains(id) {
            let mut found = ours(&descriptors.file(id))?;
            if found.is_none() {
                let path = markers.file(id);
                found = ours(&path)?.filter(|marker| row.is_none_or(|row| marker.marks(row)));
                if let Some(marker) = found.as_ref().filter(|_| !interrupted.contains(id)) {
                    let at = marker.archived_at(&path)?;
                    membership = at.map_or(Membership::Open, |at| Membership::Archived { at });
                }
            }
            worktree = worktree.or(found.and_then(|found| found.registration.worktree_path));
        }
        let Some(worktree) = worktree else { continue };
        let set = gates.into_iter().flatten().filter(|gate| gate.set);
        members.push(Member {
            id: id.clone(),
            worktree: resolver.real_path(&worktree),
            membership,
            gates: set
                .map(|gate| (gate.name, GateMark { commit: gate.commit, at: gate.at }))
                .collect(),
        });
    }
    Ok(members)
}

/// The ids that take mail, each with the real path of its worktree.
pub fn open_rows(store: &Store) -> Result<Registry> {
    let mut rows = database::read(store, Scope::Recipients, |db| Ok(rows::all(db)?))?;
    take_archived(store, &mut rows)?;
    let mut resolver = Resolver::default();
    for worktree in rows.values_mut().filter_map(|row| row.worktree_path.as_mut()) {
        *worktree = resolver.real_path(worktree);
    }
    Ok(rows)
}

/// Takes out the rows that have outlived their archive.
pub fn take_archived(store: &Store, rows: &mut Registry) -> Result<Registry> {
    let marked = HashSet::<String>::from_iter(store.layout.markers().stems()?);
    let archived = rows.extract_if(.., |id, row| {
        marked.contains(id.as_str()) && descriptor::has_archived(store, id, row)
    });
    Ok(archived.collect())
}

/// The id's descriptor, if it is another project's.
pub fn foreign(store: &Store, id: &WorkspaceId) -> Result<Option<Descriptor>> {
    let found = Descriptor::read(&store.layout.descriptors().file(id))?;
    Ok(found.filter(|found| !found.belongs_to(&store.key, None)))
}

/// Whether the id has a descriptor that names this worktree. It opens no database.
pub fn is_described_at(store: &Store, id: &WorkspaceId, worktree: &Path) -> bool {
    let found = Descriptor::read(&store.layout.descriptors().file(id)).ok().flatten();
    found.and_then(|it| it.registration.worktree_path).is_some_and(|it| real_path(&it) == worktree)
}

/// A damaged file is an error only if the store knows its id or it names this project.
fn read_if_ours(store: &Store, path: &Path, id_is_known: bool) -> Result<Option<Descriptor>> {
    Descriptor::read(path).or_else(|error| {
        let bytes = read_bytes(path).ok().flatten().unwrap_or_default();
        let names_us = String::from_utf8_lossy(&bytes).contains(store.key.as_str());
        if id_is_known || names_us { Err(error) } else { Ok(None) }
    })
}

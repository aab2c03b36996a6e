//! What the files beside the database say of each workspace.

use std::collections::BTreeMap;

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};

use crate::adapters::anti_hall::layout::Layout;
use crate::adapters::anti_hall::mail::bookmark::Bookmark;
use crate::adapters::anti_hall::mail::positions::Positions;
use crate::adapters::anti_hall::mail::unread::Inbox;
use crate::adapters::anti_hall::registry::rows::Registry;

/// What one workspace's files say.
pub struct OnDisk<'a> {
    /// The rows that are read.
    pub position: Result<u64>,
    /// None if it has no inbox file, or has surely read it all.
    pub inbox: Result<Option<Inbox<'a>>>,
    pub push: Option<Push>,
}

/// What a child's hook adds to its heartbeat.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Push {
    no_upstream: bool,
    unpushed: Option<u64>,
}

/// In the order of `open`.
pub fn read<'a>(
    layout: &Layout,
    open: &'a Registry,
    positions: &Positions,
    bookmarks: &BTreeMap<WorkspaceId, Bookmark>,
) -> Vec<OnDisk<'a>> {
    let heartbeats = layout.heartbeats().open().ok();
    let push = |id: &WorkspaceId| {
        let bytes = heartbeats.as_ref()?.read(id.as_str()).ok().filter(|it| !it.is_empty())?;
        serde_json::from_slice(&bytes).ok()
    };
    let each = open.iter().map(|(id, row)| OnDisk {
        position: positions.in_store(id),
        inbox: Inbox::of(positions, (id, row), bookmarks.get(id))
            .map(|inbox| inbox.filter(Inbox::may_have_unread)),
        push: push(id),
    });
    each.collect()
}

//! Registering, archiving and restoring an id. Each runs under the id's lock, and running it
//! again after a crash finishes it.

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use reconcilers::names::{WorkspaceId, sha256_hex};
use rusqlite::Connection;
use serde_json::json;

use super::descriptor::Descriptor;
use super::rows::{self, Registration, UNCLAIMED};
use crate::adapters::anti_hall::files::write_json;
use crate::adapters::anti_hall::mail::positions::Positions;
use crate::adapters::anti_hall::mail::unread;
use crate::adapters::anti_hall::{Store, Writer, now_ms};
use crate::adapters::git;
use crate::sys::error::refuse;
use crate::sys::files::{Durability, create_private_folder, create_whole, exists, real_path};
use crate::sys::{crash_point, remove};

/// What an archive does about direct mail that the workspace has not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnreadMail {
    Refuse,
    /// It stays in the store, and is there again after a restore.
    Keep,
}

/// What the store holds about one id.
struct Records {
    row: Option<Registration>,
    /// Its descriptor, else its marker, else a descriptor made from its row.
    descriptor: Option<Descriptor>,
    place: Place,
}

impl Records {
    /// A marker for another worktree is about an earlier user of the id.
    fn require_unarchived(&self, id: &WorkspaceId, worktree: Option<&Path>) -> Result<()> {
        let marker = self.descriptor.as_ref().filter(|_| self.place == Place::Archived);
        match marker.and_then(|marker| marker.registration.worktree_path.as_deref()).zip(worktree) {
            Some((marked, own)) if real_path(marked) == real_path(own) => {
                bail!(Archived(id.clone()))
            }
            _ => Ok(()),
        }
    }
}

/// The error for an id that is archived.
#[derive(Debug)]
pub struct Archived(WorkspaceId);

impl fmt::Display for Archived {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} has just been archived", self.0)
    }
}

/// Where the descriptor is on disk.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Open,
    Archived,
    Nowhere,
}

impl Writer {
    /// Keeps what an earlier registration said, and reopens an id that is archived.
    pub fn register(&self, id: &WorkspaceId, worktree: &Path) -> Result<()> {
        self.register_if(id, worktree, |_| Ok(()))
    }

    /// Registers an id for an agent's own call. It does not reopen an id that was archived while
    /// the call waited for the lock.
    pub fn admit(&self, id: &WorkspaceId, worktree: &Path) -> Result<()> {
        self.register_if(id, worktree, |records| records.require_unarchived(id, Some(worktree)))
    }

    fn register_if(
        &self,
        id: &WorkspaceId,
        worktree: &Path,
        allows: impl FnOnce(&Records) -> Result<()>,
    ) -> Result<()> {
        self.change(id, |db, records| {
            allows(&records)?;
            let mut descriptor = match records.descriptor.clone() {
                Some(descriptor) => descriptor,
                None => self.first_descriptor(id)?,
            };
            let registration = &mut descriptor.registration;
            registration.session_id.get_or_insert_with(|| format!("{UNCLAIMED}{id}"));
            let known = registration.worktree_path.get_or_insert_with(|| worktree.to_owned());
            if real_path(known) != real_path(worktree) {
                return Err(refuse(
                    format!("{id} is already the id of {}", known.display()),
                    format!("register {} under another id", worktree.display()),
                ));
            }
            create_mailbox_files(registration)?;
            self.open(db, id, &records, descriptor)
        })
    }

    /// Registers an id on its agent's own terms. `edit` is told whether the id is known already.
    pub fn enrol(
        &self,
        id: &WorkspaceId,
        edit: impl FnOnce(&mut Descriptor, bool),
    ) -> Result<Descriptor> {
        self.change(id, |db, records| {
            let mut descriptor = match records.descriptor.clone() {
                Some(descriptor) => descriptor,
                None => self.first_descriptor(id)?,
            };
            if records.descriptor.is_none() && *id != self.store.primary {
                descriptor.registration = Registration::default();
            }
            edit(&mut descriptor, records.descriptor.is_some());
            records.require_unarchived(id, descriptor.registration.worktree_path.as_deref())?;
            create_mailbox_files(&descriptor.registration)?;
            self.open(db, id, &records, descriptor.clone())?;
            Ok(descriptor)
        })
    }

    /// Puts an archived id back on the roster.
    pub fn restore(&self, id: &WorkspaceId) -> Result<()> {
        self.change(id, |db, records| {
            self.open(db, id, &records, records.descriptor.clone().ok_or_else(|| unknown(id))?)
        })
    }

    /// Gives an open or archived id another worktree. Its mail, gates and title stay with it.
    pub fn relocate(&self, id: &WorkspaceId, worktree: &Path) -> Result<()> {
        self.change(id, |db, records| {
            let mut descriptor = records.descriptor.ok_or_else(|| unknown(id))?;
            descriptor.registration.worktree_path = Some(worktree.to_owned());
            let mut file = self.store.layout.descriptors().file(id);
            if records.place == Place::Archived {
                file = self.store.layout.markers().file(id);
                // The time of the archive would be lost with the old file.
                let at = descriptor.archived_at(&file)?.map(|at| at.as_millisecond());
                descriptor.others.insert("archivedAt".into(), json!(at));
            }
            write_json(&file, &descriptor, Durability::Synced)?;
            let row = records
                .row
                .map(|row| Registration { worktree_path: Some(worktree.to_owned()), ..row });
            Ok(row.iter().try_for_each(|row| rows::put(db, id, row))?)
        })
    }

    /// Makes an open id's row and descriptor agree. The descriptor wins wherever it has a value.
    pub fn mend(&self, id: &WorkspaceId) -> Result<()> {
        self.change(id, |db, records| {
            if records.place == Place::Archived && !exists(&self.store.layout.intents().file(id))? {
                return Err(refuse(format!("{id} has just been archived"), "plan again"));
            }
            let mut descriptor = records.descriptor.clone().ok_or_else(|| unknown(id))?;
            let row = records.row.clone().unwrap_or_default();
            descriptor.registration = descriptor.registration.or(row);
            self.open(db, id, &records, descriptor)
        })
    }

    /// Takes the id off the roster, in the order that anti-hall's own recovery expects.
    pub fn archive(&self, id: &WorkspaceId, unread: UnreadMail) -> Result<()> {
        let layout = &self.store.layout;
        let open = layout.descriptors().file(id);
        let intent = layout.intents().file(id);
        self.change(id, |db, records| {
            let descriptor = records.descriptor.ok_or_else(|| unknown(id))?;
            if records.place != Place::Archived {
                if unread == UnreadMail::Refuse {
                    self.refuse_if_unread(db, id, &descriptor, records.row.as_ref())?;
                }
                if records.place == Place::Nowhere {
                    write_json(&open, &descriptor, Durability::Synced)?;
                }
                link_marker(&open, &layout.markers().file(id))?;
                crash_point("archive:marker");
                let fingerprint = sha256_hex(serde_json::to_vec(&descriptor)?);
                let record = json!({
                    "id": id, "ownerKey": self.store.key, "op": "archive",
                    "descriptor": descriptor, "fingerprint": fingerprint, "ts": now_ms(),
                });
                write_json(&intent, &record, Durability::Synced)?;
                crash_point("archive:intent");
            }
            rows::remove(db, id)?;
            crash_point("archive:registry");
            self.refresh_summary()?;
            crash_point("archive:summary");
            remove::file(&open)?;
            crash_point("archive:descriptor");
            remove::file(&intent)
        })
    }

    fn change<T>(
        &self,
        id: &WorkspaceId,
        work: impl FnOnce(&Connection, Records) -> Result<T>,
    ) -> Result<T> {
        let _lock = self.lock(id)?;
        self.write(|db| work(db, self.records(db, id)?))
    }

    fn records(&self, db: &Connection, id: &WorkspaceId) -> Result<Records> {
        let Store { layout, key, .. } = &self.store;
        let row = rows::get(db, id)?;
        let ours = |path: PathBuf| match Descriptor::read(&path)? {
            Some(found) if !found.belongs_to(key, row.as_ref()) => Err(refuse(
                format!("{} belongs to another project", path.display()),
                "all projects share one set of ids; register this workspace under another",
            )),
            found => Ok(found),
        };
        let open = layout.descriptors().file(id);
        let markers = layout.markers();
        if let Some(link) = [&open, &markers.0].into_iter().find(|path| path.is_symlink()) {
            let cause = format!("{} is a symbolic link", link.display());
            return Err(refuse(cause, "replace it with what it points to"));
        }
        let marker = ours(markers.file(id))?;
        let marker = marker.filter(|marker| row.as_ref().is_none_or(|row| marker.marks(row)));
        let (descriptor, place) = match (ours(open)?, marker) {
            (Some(descriptor), _) => (Some(descriptor), Place::Open),
            (None, Some(marker)) => (Some(marker), Place::Archived),
            (None, None) => (row.clone().map(|row| Descriptor::new(id, key, row)), Place::Nowhere),
        };
        Ok(Records { row, descriptor, place })
    }

    fn first_descriptor(&self, id: &WorkspaceId) -> Result<Descriptor> {
        let Store { layout, key, primary, .. } = &self.store;
        // These names would collide with those of cursor files.
        let name = id.as_str();
        let clashes = [".seen-", ".inst-", ".nd-"].iter().any(|part| name.contains(part));
        if clashes || name.ends_with(".base") || name == "system" {
            return Err(refuse(format!("the id {id} is reserved"), "choose another id"));
        }
        let (inbox_path, cursor_path) = if id == primary {
            (None, Some(layout.cursors().file(id)))
        } else {
            (Some(layout.inbox(id)), Some(layout.inbox_cursor(id)))
        };
        Ok(Descriptor::new(id, key, Registration { inbox_path, cursor_path, ..Default::default() }))
    }

    /// Opens an id. An archived one reads as archived until a single rename, so after a crash the
    /// work is planned again.
    fn open(
        &self,
        db: &Connection,
        id: &WorkspaceId,
        records: &Records,
        mut descriptor: Descriptor,
    ) -> Result<()> {
        let layout = &self.store.layout;
        let open = layout.descriptors().file(id);
        let marker = layout.markers().file(id);
        descriptor.others.retain(|field, _| field != "archivedBy" && field != "archivedAt");
        if records.place == Place::Nowhere || records.descriptor.as_ref() != Some(&descriptor) {
            let path = if records.place == Place::Archived { &marker } else { &open };
            write_json(path, &descriptor, Durability::Synced)?;
        }
        remove::file(&layout.intents().file(id))?;
        if records.row.as_ref() != Some(&descriptor.registration) {
            rows::put(db, id, &descriptor.registration)?;
        }
        if let Some(worktree) = &descriptor.registration.worktree_path {
            // A failure is ignored: the key only makes it easier to follow the worktree if it
            // moves.
            let _ = git::admin::set_workspace_key(worktree, id);
        }
        crash_point("restore:registry");
        if records.place != Place::Archived {
            return remove::file(&marker);
        }
        create_private_folder(&layout.descriptors().0)?;
        fs::rename(&marker, &open).with_context(|| format!("cannot restore {}", open.display()))
    }

    fn refuse_if_unread(
        &self,
        db: &Connection,
        id: &WorkspaceId,
        descriptor: &Descriptor,
        row: Option<&Registration>,
    ) -> Result<()> {
        let own = &descriptor.registration;
        let mailbox = (id, row.filter(|_| own.inbox_path.is_none()).unwrap_or(own));
        let positions = Positions::load(db, &self.store.layout)?;
        let rows = unread::row_count(db, &positions, id)?;
        match unread::with_inbox(db, &positions, mailbox, None, rows)?
            .saturating_sub(unread::notices(db, id, rows)?)
        {
            0 => Ok(()),
            count => Err(refuse(
                format!("{id} has unread mail ({count})"),
                "archive it once its agent has read the mail",
            )),
        }
    }
}

fn create_mailbox_files(registration: &Registration) -> Result<()> {
    for (path, content) in [(&registration.inbox_path, ""), (&registration.cursor_path, "0")] {
        if let Some(path) = path
            && !exists(path)?
        {
            create_whole(path, content.as_bytes())?;
        }
    }
    Ok(())
}

/// The marker is on disk before the descriptor may go. One from an earlier archive is replaced.
fn link_marker(descriptor: &Path, marker: &Path) -> Result<()> {
    let folder = marker.parent().context("a file has a folder")?;
    create_private_folder(folder)?;
    remove::file(marker)?;
    let linked = fs::hard_link(descriptor, marker).and_then(|()| File::open(folder)?.sync_all());
    linked.with_context(|| format!("cannot create {}", marker.display()))
}

fn unknown(id: &WorkspaceId) -> anyhow::Error {
    refuse(format!("{id} is not a workspace of this project"), "check the id")
}

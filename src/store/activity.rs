//! A workspace's unread mail and signs of life.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{Activity, Mailboxes, Signal, Signs};
use reconcilers::names::{CommitId, WorkspaceId};
use rusqlite::Connection;
use serde::Deserialize;

use super::Store;
use super::database::Scope;
use super::descriptor::Descriptor;
use super::files::{each_line, read_hint};
use super::positions::Positions;
use super::registry::{self, Registration};
use super::summary::Totals;
use super::transcript;
use super::unread::{self, Envelope};
use crate::project::mesh_id;
use crate::sys::files::{list, modified, read_json};

impl Store {
    /// Takes each workspace as its real worktree path and its ids, and answers in the same order.
    pub fn activity(
        &self,
        workspaces: &[(&Path, &[WorkspaceId])],
        mailboxes: Mailboxes,
    ) -> Result<Vec<Activity>> {
        if workspaces.is_empty() {
            return Ok(Vec::new());
        }
        let auto_archived = self.auto_archived()?;
        self.read(Scope::Mail, |db| {
            let positions = Positions::load(db, &self.layout)?;
            let totals = Totals::load(db, &self.layout.tally())?;
            let unread_rows = |id: &WorkspaceId| {
                anyhow::Ok(totals.of(db, id)?.saturating_sub(positions.in_store(id)?))
            };
            let partitions = match mailboxes {
                Mailboxes::Own => Default::default(),
                Mailboxes::All => unread::partitions(db)?,
            };
            let mut waiting_in: HashMap<String, Vec<&WorkspaceId>> = HashMap::new();
            for partition in &partitions {
                if !self.has_reader(db, partition)? {
                    continue;
                }
                for row in unread::last_rows(db, partition, unread_rows(partition)?)? {
                    if let Some(sender) = Envelope::of(db, row)?.sender {
                        waiting_in.entry(sender).or_default().push(partition);
                    }
                }
            }
            let observe = |&(worktree, ids): &(&Path, &[WorkspaceId])| {
                let mut activity = Activity::default();
                let ticks = ids.iter().any(|id| self.last_tick(id).is_some());
                let wrote =
                    if ticks { self.last_work(worktree)? } else { self.last_transcript(worktree)? };
                let mut signals = vec![(wrote, Signal::Transcript)];
                for id in ids {
                    let rows = unread_rows(id)?;
                    let mailbox = (id, &self.registration(db, id)?);
                    activity.unread_to +=
                        unread::with_inbox(db, &positions, mailbox, totals.bookmark(id), rows)?;
                    for row in unread::last_rows(db, id, 1)? {
                        signals.push((at(Envelope::of(db, row)?.ts), Signal::InboundMessage));
                    }
                    signals.push((
                        self.heartbeat(id, |beat| beat.worked_ts.unwrap_or(beat.ts))?,
                        Signal::Heartbeat,
                    ));
                    let commits = auto_archived.get(id.as_str()).into_iter().flatten();
                    activity.auto_archived_at.extend(commits.filter_map(AutoArchive::commit));
                }
                activity.auto_archived_at.sort();
                activity.auto_archived_at.dedup();
                let signals = signals.into_iter().filter_map(|(at, signal)| Some((at?, signal)));
                activity.last_signal = signals.max();

                let by_path = Some(mesh_id(worktree)).filter(|id| !ids.contains(id));
                let sent = ids.iter().chain(&by_path).filter_map(|id| waiting_in.get(id.as_str()));
                activity.unread_from = sent.flatten().filter(|to| !ids.contains(to)).count() as u64;
                Ok(activity)
            };
            workspaces.iter().map(observe).collect()
        })
    }

    /// Nobody reads an archived or orphan partition, so mail there holds up no sender.
    fn has_reader(&self, db: &Connection, id: &WorkspaceId) -> Result<bool> {
        let row = registry::get(db, id)?;
        Ok(*id == self.primary || row.is_some_and(|row| !self.has_archived(id, &row)))
    }

    /// Where the id's inbox is: its descriptor knows best, then its row, then its marker.
    pub(super) fn registration(&self, db: &Connection, id: &WorkspaceId) -> Result<Registration> {
        let row = registry::get(db, id)?;
        let ours = |path: PathBuf| -> Result<_> {
            let found = Descriptor::read(&path)?;
            let found = found.filter(|found| found.belongs_to(&self.key, row.as_ref()));
            Ok(found.map(|found| found.registration))
        };
        let described = ours(self.layout.descriptors().file(id))?;
        match described.filter(|it| it.inbox_path.is_some()).or_else(|| row.clone()) {
            Some(registration) => Ok(registration),
            None => Ok(ours(self.layout.markers().file(id))?.unwrap_or_default()),
        }
    }

    pub fn signs(&self, worktree: &Path, ids: &[WorkspaceId]) -> Result<Signs> {
        let mut heartbeat = None;
        for id in ids {
            heartbeat = heartbeat.max(self.last_heartbeat(id)?);
        }
        Ok(Signs { heartbeat, transcript: self.last_transcript(worktree)? })
    }

    pub fn last_heartbeat(&self, id: &WorkspaceId) -> Result<Option<Timestamp>> {
        self.heartbeat(id, |beat| beat.ts)
    }

    fn heartbeat(&self, id: &WorkspaceId, time: fn(Heartbeat) -> i64) -> Result<Option<Timestamp>> {
        let path = self.layout.heartbeat(id);
        match read_hint(&path).map(time).and_then(at) {
            None => modified(&path),
            stated => Ok(stated),
        }
    }

    pub fn last_transcript(&self, worktree: &Path) -> Result<Option<Timestamp>> {
        self.transcripts(worktree)?
            .iter()
            .try_fold(None, |newest, it| Ok(newest.max(modified(it)?)))
    }

    /// Like [`Self::last_transcript`], without the turns in which an agent only waited for mail.
    fn last_work(&self, worktree: &Path) -> Result<Option<Timestamp>> {
        let dated = self.transcripts(worktree)?.into_iter().map(|it| Ok((modified(&it)?, it)));
        let (mut dated, mut newest) = (dated.collect::<Result<Vec<_>>>()?, None);
        dated.sort();
        while let Some((written, file)) = dated.pop_if(|it| it.0 > newest) {
            newest = newest.max(transcript::last_work(&file)?.or(written));
        }
        Ok(newest)
    }

    /// The session that one of `ids` registered, if Claude holds a transcript of it.
    pub fn claude_session(&self, worktree: &Path, ids: &[WorkspaceId]) -> Result<Option<String>> {
        let transcripts = self.transcripts(worktree)?;
        let can_resume = |session: &String| {
            let is_uuid = session.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
            is_uuid && transcripts.iter().any(|file| file.file_stem() == Some(session.as_ref()))
        };
        self.read(Scope::Roster, |db| {
            let registered = ids.iter().map(|id| Ok(self.registration(db, id)?.session_id));
            Ok(registered.collect::<Result<Vec<_>>>()?.into_iter().flatten().find(can_resume))
        })
    }

    /// Any Claude session in the worktree counts, whether or not it has registered.
    fn transcripts(&self, worktree: &Path) -> Result<Vec<PathBuf>> {
        let (projects, name) = (self.layout.claude_projects(), claude_folder_name(worktree));
        let folders = if name.len() <= CLAUDE_NAME_LIMIT {
            vec![projects.join(name)]
        } else {
            // Claude cuts a longer name and adds a hash that it does not document.
            let start = projects.join(&name[..CLAUDE_NAME_LIMIT]).to_string_lossy().into_owned();
            list(&projects)?
                .into_iter()
                .filter(|it| it.to_string_lossy().starts_with(&start))
                .collect()
        };
        let mut files = Vec::new();
        for folder in folders {
            files.extend(list(&folder)?);
        }
        files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
        Ok(files)
    }

    /// anti-hall's own archives by id: its record of them, and its log, which is older.
    fn auto_archived(&self) -> Result<HashMap<String, Vec<AutoArchive>>> {
        #[derive(Deserialize)]
        struct Logged {
            id: String,
            ok: bool,
            #[serde(flatten)]
            archive: AutoArchive,
        }
        let mut all: HashMap<_, Vec<_>> =
            read_json(&self.layout.auto_archived())?.unwrap_or_default();
        each_line(&self.layout.auto_archive_log(), |line| {
            if let Ok(Logged { id, ok: true, archive }) = serde_json::from_str(line) {
                all.entry(id).or_default().push(archive);
            }
            Ok(())
        })?;
        Ok(all)
    }
}

#[derive(Deserialize)]
struct Heartbeat {
    ts: i64,
    /// What `ts` was before ticks moved it.
    worked_ts: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AutoArchive {
    done_head: Option<String>,
}

impl AutoArchive {
    fn commit(&self) -> Option<CommitId> {
        self.done_head.as_ref()?.parse().ok()
    }
}

fn at(ms: i64) -> Option<Timestamp> {
    Timestamp::from_millisecond(ms).ok()
}

const CLAUDE_NAME_LIMIT: usize = 200;

/// Claude replaces each UTF-16 unit that is not an ASCII letter or digit.
fn claude_folder_name(worktree: &Path) -> String {
    let keep = |unit| char::from_u32(u32::from(unit)).filter(char::is_ascii_alphanumeric);
    worktree.to_string_lossy().encode_utf16().map(|unit: u16| keep(unit).unwrap_or('-')).collect()
}

//! What the queue remembers, and the locks of jobs that run outside the apply lock.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use reconcilers::facts::{FailingBase, LongJob};
use reconcilers::names::{AgentId, Branch};

use super::lock::{Held, try_lock};
use super::{State, from_json, to_json};
use crate::sys::files::if_found;
use crate::sys::process::Keepers;

const GREEN_KEPT: u32 = 10_000;

impl State {
    /// Holds the queue's worktrees, lock and logs.
    pub fn queue_folder(&self) -> PathBuf {
        self.folder.join("queue")
    }

    /// Holds a folder for each review that is under way.
    pub fn reviews_folder(&self) -> PathBuf {
        self.queue_folder().join("reviews")
    }

    /// Its name is its `{name}`, so it is no other worktree's.
    pub fn review_checkout(&self, reviewer: &AgentId) -> PathBuf {
        self.reviews_folder().join(reviewer.as_str()).join(format!("review-{reviewer}"))
    }

    /// One of the `places` in which reviews run, unless all are taken.
    pub fn try_lock_review_place(&self, places: usize) -> Result<Option<Held>> {
        let lock = |place| try_lock(&self.queue_folder().join(format!("review-{place}.lock")));
        (1..=places).find_map(|place| lock(place).transpose()).transpose()
    }

    fn job_folder(&self, job: &LongJob) -> PathBuf {
        match job {
            LongJob::Queue => self.queue_folder(),
            LongJob::Checks(branch) => self.workspace_folder(branch),
            LongJob::Review(branch) => self.workspace_folder(branch).join("review"),
            LongJob::Setup(branch) => self.workspace_folder(branch).join("setup"),
        }
    }

    /// The job's lock, and the commands that it has started. None if another run has the job.
    pub fn claim(&self, job: &LongJob) -> Result<Option<(Held, Keepers)>> {
        let folder = self.job_folder(job);
        // Try a few times, since a plan that tests whether the job runs holds the lock for an
        // instant.
        for _ in 0..5 {
            if let Some(held) = try_lock(&folder.join("job.lock"))? {
                return Ok(Some((held, self.keepers_of(job))));
            }
            thread::sleep(Duration::from_millis(10));
        }
        Ok(None)
    }

    /// The commands that the job has started.
    pub fn keepers_of(&self, job: &LongJob) -> Keepers {
        Keepers(self.job_folder(job).join("running"))
    }

    /// Whether some process holds the job's lock.
    pub fn is_running(&self, job: &LongJob) -> Result<bool> {
        let lock = if_found(File::open(self.job_folder(job).join("job.lock")))?;
        Ok(lock.is_some_and(|file| {
            file.try_lock_shared()
                .and_then(|()| file.unlock().map_err(std::fs::TryLockError::Error))
                .is_err()
        }))
    }

    /// The trees that have passed a check. Its key stands for its command and its setup.
    pub fn passed_trees(&self, check: &str) -> Result<Vec<String>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT tree FROM green WHERE command = ?")?;
            query.query_and_then([check], |row| Ok(row.get(0)?))?.collect()
        })
    }

    /// Records that a check has passed on `tree`.
    pub fn note_pass(&self, check: &str, tree: &str) -> Result<()> {
        self.write(|db| {
            db.execute("REPLACE INTO green VALUES (?, ?)", (check, tree))?;
            Ok(db
                .execute("DELETE FROM green WHERE rowid <= last_insert_rowid() - ?", [GREEN_KEPT])
                .map(drop)?)
        })
    }

    pub fn failing_bases(&self) -> Result<BTreeMap<Branch, FailingBase>> {
        self.read(|db| {
            let mut query = db.prepare("SELECT source, found FROM failing_bases")?;
            query
                .query_and_then([], |row| {
                    Ok((row.get::<_, String>(0)?.try_into()?, from_json(row, 1)?))
                })?
                .collect()
        })
    }

    /// Records that a source fails its checks, or that it no longer does.
    pub fn note_base(&self, source: &Branch, failure: Option<&FailingBase>) -> Result<()> {
        self.write(|db| {
            match failure {
                Some(found) => db.execute(
                    "REPLACE INTO failing_bases VALUES (?, ?)",
                    (source.as_str(), to_json(found)?),
                )?,
                None => {
                    db.execute("DELETE FROM failing_bases WHERE source = ?", [source.as_str()])?
                }
            };
            Ok(())
        })
    }
}

//! anti-hall's locks. The lock is the existence of a file, whose content names the holder. They are
//! not re-entrant. `flock` would not do, because anti-hall does not take it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::files::read_bytes;
use super::now_ms;
use crate::sys::error::refuse;
use crate::sys::files::{Durability, create_whole, if_found, modified, write_atomic};
use crate::sys::{lineage, remove};

/// How old a lock must be before it may be taken over, depending on whether its holder is alive.
pub struct StealAfter {
    pub dead: Duration,
    pub unknown: Duration,
    pub live: Duration,
}

/// Guards an id's descriptor, registry row and archive, and inserts into its partition.
pub const ID: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_mins(15),
    live: Duration::from_mins(15),
};

/// Guards anti-hall's `settings.json`.
pub const SETTINGS: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_secs(30),
    live: Duration::from_secs(30),
};

/// Guards the removal of another lock, so that nobody removes one that was just taken anew.
const RECLAIM: StealAfter = StealAfter {
    dead: Duration::ZERO,
    unknown: Duration::from_secs(5),
    live: Duration::from_secs(5),
};

const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);

/// Marks the error for a lock that could not be acquired in time.
#[derive(Debug)]
pub struct Busy;

impl std::fmt::Display for Busy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a lock is busy")
    }
}

/// Released when dropped.
#[derive(Debug)]
pub struct Lock(Claim);

impl Lock {
    /// Takes the lock, waiting up to `patience`. A stale lock is taken over as `rules` allow.
    pub fn acquire(path: &Path, rules: &StealAfter, patience: Duration) -> Result<Self> {
        let started = Instant::now();
        loop {
            if let Some(claim) = Claim::stake(path)? {
                return Ok(Self(claim));
            }
            if stealable(path, rules)?.is_some()
                && let Some(_reclaiming) = reclaim(path)?
                && steal(path, rules)?
            {
                continue;
            }
            if started.elapsed() >= patience {
                return Err(busy(path));
            }
            // Most holders need a millisecond or two, so the pause starts short.
            let longest = (started.elapsed() / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            thread::sleep(longest.mul_f32(0.5 + fastrand::f32() / 2.0));
        }
    }

    /// Updates the lock's time, so that it does not go stale. False if another process has taken it
    /// over.
    pub fn renew(&mut self) -> Result<bool> {
        let Claim { path, record } = &mut self.0;
        let _reclaiming = reclaim(path)?;
        let Some(found) = read_bytes(path)?.filter(|found| Some(found) == record.as_ref()) else {
            return Ok(false);
        };
        let renewed = serde_json::to_vec(&Holder { ts: Some(now_ms()), ..Holder::parse(&found) })?;
        write_atomic(path, &renewed, Durability::Unsynced)?;
        *record = Some(renewed);
        Ok(true)
    }
}

/// The error for a lock that is taken, naming its holder.
pub fn busy(path: &Path) -> anyhow::Error {
    let holder = Holder::parse(&fs::read(path).unwrap_or_default()).pid;
    let holder = holder.map_or("another process".into(), |pid| format!("process {pid}"));
    let cause = format!("{} is held by {holder}", path.display());
    refuse(cause, "try again when that process has finished").context(Busy)
}

impl Drop for Lock {
    fn drop(&mut self) {
        let attempt = |_| {
            let claim = reclaim(&self.0.path).ok().flatten();
            if claim.is_none() {
                thread::sleep(Duration::from_millis(10));
            }
            claim
        };
        let _reclaiming = (0..5).find_map(attempt);
        self.0.withdraw();
    }
}

/// A lock file that this process made.
#[derive(Debug)]
struct Claim {
    path: PathBuf,
    record: Option<Vec<u8>>,
}

impl Claim {
    fn stake(path: &Path) -> Result<Option<Self>> {
        let pid = process::id();
        let ts = now_ms();
        let token = Some(format!("{pid}:{ts}:0:{:x}", fastrand::u64(..)));
        let record = serde_json::to_vec(&Holder {
            ts: Some(ts),
            at: Some(ts),
            token,
            ..THIS_PROCESS.clone()
        })?;
        let made = create_whole(path, &record)?;
        Ok(made.then(|| Self { path: path.to_owned(), record: Some(record) }))
    }

    /// Releases the lock, unless it was taken over meanwhile. One that cannot be removed goes stale
    /// by itself.
    fn withdraw(&mut self) {
        if let Some(record) = self.record.take()
            && fs::read(&self.path).is_ok_and(|found| found == record)
        {
            let _ = remove::file(&self.path);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.withdraw();
    }
}

fn reclaim(lock: &Path) -> Result<Option<Claim>> {
    let path = lock.with_added_extension("reclaim");
    match Claim::stake(&path)? {
        None if steal(&path, &RECLAIM)? => Claim::stake(&path),
        claim => Ok(claim),
    }
}

/// Whether the lock exists and is not stale.
pub fn is_held(path: &Path, rules: &StealAfter) -> Result<bool> {
    Ok(stealable(path, rules)?.is_none() && read_bytes(path)?.is_some())
}

/// The lock's content, if the rules allow taking it.
fn stealable(path: &Path, rules: &StealAfter) -> Result<Option<Vec<u8>>> {
    let Some(record) = read_bytes(path)? else { return Ok(None) };
    let holder = Holder::parse(&record);
    let Some(since) = holder.ts.or(holder.at).or(modified(path)?.map(|time| time.as_millisecond()))
    else {
        return Ok(None);
    };
    let age = Duration::from_millis(now_ms().saturating_sub(since).try_into().unwrap_or(0));
    let limit = match holder.is_alive() {
        Some(true) => rules.live,
        Some(false) => rules.dead,
        None => rules.unknown,
    };
    Ok((age >= limit).then_some(record))
}

/// Moves the lock aside before deleting it, so that a newer one can be put back.
fn steal(path: &Path, rules: &StealAfter) -> Result<bool> {
    let Some(judged) = stealable(path, rules)? else { return Ok(false) };
    let aside = path.with_added_extension(format!("reap-{}-{}", process::id(), fastrand::u32(..)));
    let moved = if_found(fs::rename(path, &aside));
    if moved.with_context(|| format!("cannot take over {}", path.display()))?.is_none() {
        return Ok(false);
    }
    let stolen = read_bytes(&aside)? == Some(judged);
    if !stolen {
        let _ = fs::hard_link(&aside, path);
    }
    remove::file(&aside)?;
    Ok(stolen)
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Holder {
    pid: Option<i32>,
    host: Option<String>,
    ts: Option<i64>,
    /// The older name of `ts`, which the lock on the settings used.
    at: Option<i64>,
    token: Option<String>,
    /// In seconds since the epoch.
    boot: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pidns: Option<PathBuf>,
}

static THIS_PROCESS: LazyLock<Holder> = LazyLock::new(|| Holder {
    pid: process::id().try_into().ok(),
    host: Some(rustix::system::uname().nodename().to_string_lossy().into_owned()),
    boot: sysinfo::System::boot_time().ok().map(|seconds| seconds as f64),
    pidns: fs::read_link("/proc/self/ns/pid").ok(),
    ..Holder::default()
});

impl Holder {
    fn parse(record: &[u8]) -> Self {
        serde_json::from_slice(record).unwrap_or_default()
    }

    /// Whether the holder still runs. None if the pid belongs to another machine or container.
    fn is_alive(&self) -> Option<bool> {
        let here = &*THIS_PROCESS;
        let same_boot = self.boot.zip(here.boot).is_some_and(|(a, b)| (a - b).abs() <= 5.0);
        let same_host = self.host.is_none() || self.host == here.host;
        let same_pids = self.pidns == here.pidns;
        let visible =
            (same_host && self.pidns.is_none()) || (same_pids && (same_host || same_boot));
        lineage::is_taken(self.pid.filter(|_| visible)?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sys::files::list;

    const NO_SUCH_PID: i32 = i32::MAX;

    #[test]
    fn a_lock_is_stolen_only_as_its_rules_say() {
        let now = now_ms();
        let old = now_ms() - 16 * 60_000;
        let us = process::id();
        for (record, stolen) in [
            (json!({"pid": NO_SUCH_PID, "ts": now}), true),
            (json!({"pid": us, "ts": now}), false),
            (json!({"pid": us, "ts": old}), true),
            (json!({"pid": NO_SUCH_PID, "ts": now, "host": "elsewhere"}), false),
            (json!({"pid": NO_SUCH_PID, "ts": old, "host": "elsewhere"}), true),
            (json!({"pid": NO_SUCH_PID, "ts": now, "pidns": "pid:[1]"}), false),
            (json!("torn"), false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("a.lock");
            fs::write(&path, record.to_string()).unwrap();
            assert_eq!(Lock::acquire(&path, &ID, Duration::ZERO).is_ok(), stolen, "{record}");
            assert_eq!(list(folder.path()).unwrap().len(), usize::from(!stolen), "{record}");
        }
    }

    #[test]
    fn releasing_leaves_a_thiefs_lock() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.lock");
        let mut lock = Lock::acquire(&path, &ID, Duration::ZERO).unwrap();
        assert!(lock.renew().unwrap() && lock.renew().unwrap());
        fs::write(&path, "thief").unwrap();
        assert!(!lock.renew().unwrap());
        drop(lock);
        assert_eq!(fs::read_to_string(&path).unwrap(), "thief");
    }

    #[test]
    fn contenders_for_a_dead_holders_lock_take_turns() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.lock");
        let count = folder.path().join("count");
        fs::write(&path, json!({"pid": NO_SUCH_PID}).to_string()).unwrap();
        fs::write(&count, "").unwrap();
        let add_ten = || {
            for _ in 0..10 {
                let _lock = Lock::acquire(&path, &ID, Duration::from_secs(60)).unwrap();
                let before = fs::read_to_string(&count).unwrap();
                thread::yield_now();
                fs::write(&count, before + "x").unwrap();
            }
        };
        thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(add_ten))));
        assert_eq!(fs::read(&count).unwrap().len(), 80);
    }
}

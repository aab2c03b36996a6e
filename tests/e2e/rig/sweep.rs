//! The supervisor, run by hand as its timer would run it.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::{Rig, Run, write};

impl Rig {
    #[track_caller]
    pub fn sweep(&self) -> Run {
        self.run(self.hiveform_command(&["supervise"]).env("HIVEFORM_AUTOMATION", "1")).exits(0)
    }

    #[track_caller]
    pub fn drift(&self, flags: &[&str]) -> Value {
        self.hiveform(&[&["drift", "--format", "json"], flags].concat()).json()
    }

    /// The ids in the last sweep's report.
    #[track_caller]
    pub fn swept_items(&self) -> Vec<String> {
        item_ids(&self.drift(&["--last"])["items"])
    }

    /// Makes it look as if Claude last wrote in the workspace this long ago.
    pub fn transcript(&self, branch: &str, minutes_ago: u64) {
        let worktree = self.worktree(branch).display().to_string();
        let folder = worktree.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let path = self.home.join(".claude/projects").join(folder).join("session.jsonl");
        write(&path, "{}\n");
        backdate(&path, minutes_ago);
    }
}

pub fn item_ids(items: &Value) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().into()).collect()
}

pub fn backdate(path: &Path, minutes: u64) {
    File::open(path)
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_mins(minutes))
        .unwrap();
}

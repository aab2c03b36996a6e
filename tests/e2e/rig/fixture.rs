//! A project as a release left it, from a file that `tests/fixtures/record` wrote.
//!
//! Each part of that file is a line `-- KIND PATH`, the content, and a newline.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use jiff::Timestamp;
use reconcilers::names::sha256_hex;
use rusqlite::Connection;

use super::hook::with_stdin;
use super::{Rig, write};

impl Rig {
    /// A project in mid-life, with a file of every kind.
    pub fn lived_in() -> Self {
        Self::from_fixture(include_str!("../../fixtures/76e4369/project.txt"))
    }

    /// The same project, as each release left it.
    pub fn of_each_release() -> [Self; 4] {
        [
            Self::from_fixture(include_str!("../../fixtures/0.1.0/project.txt")),
            Self::lived_in(),
            Self::from_fixture(include_str!("../../fixtures/0.2.0/project.txt")),
            Self::from_fixture(include_str!("../../fixtures/0.3.0/project.txt")),
        ]
    }

    pub fn from_fixture(fixture: &str) -> Self {
        let rig = Self::without_remote("shop", &[]);
        fs::remove_dir_all(&rig.repo).unwrap();
        fs::create_dir_all(rig.repo.join(".git/objects")).unwrap();
        fs::create_dir(rig.root.join("bin")).unwrap();
        symlink(env!("CARGO_BIN_EXE_hiveform"), rig.root.join("bin/hiveform")).unwrap();

        let filled = format!("\n{}", rig.fill_in(fixture).strip_suffix('\n').unwrap());
        let parts = filled.split("\n-- ").skip(1).map(|part| part.split_once('\n').unwrap());
        let plan = parts.clone().find(|(head, _)| *head == "text shop/plan.json");
        let digest = sha256_hex(plan.unwrap_or_default().1);
        for (head, content) in parts {
            let (kind, path) = head.split_once(' ').unwrap();
            rig.unpack(kind, &rig.root.join(path), &content.replace("@PLAN@", &digest));
        }
        rig
    }

    fn fill_in(&self, fixture: &str) -> String {
        let hashed = |name: &str, path: &Path, digits| {
            format!("{name}-{}", &sha256_hex(path.to_str().unwrap())[..digits])
        };
        fixture
            .replace("@ROOT@", self.root.to_str().unwrap())
            .replace("@KEY@", &hashed("shop", &self.repo.join(".git"), 6))
            .replace("@PRIMARY@", &hashed("primary", &self.repo, 8))
            .replace("@API_MESH_ID@", &hashed("primary", &self.worktree("feat/api"), 8))
            .replace("@NOW@", &Timestamp::now().to_string())
            .replace("@NOW_MS@", &Timestamp::now().as_millisecond().to_string())
    }

    fn unpack(&self, kind: &str, path: &Path, content: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match kind {
            "text" => write(path, content),
            "hex" => fs::write(path, hex::decode(content.replace('\n', "")).unwrap()).unwrap(),
            "sql" => {
                let script = format!("PRAGMA journal_mode = WAL; {content}");
                Connection::open(path).unwrap().execute_batch(&script).unwrap();
            }
            "git" => {
                let mut import = with_stdin(self.command("git", &self.repo), content);
                self.run(import.args(["fast-import", "--quiet"])).exits(0);
            }
            _ => panic!("no such kind of part: {kind}"),
        }
    }
}

//! One project under test, which can be saved and put back.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use rusqlite::Connection;
use tempfile::TempDir;

use super::manifest::{Branch, Manifest};
use super::memory::Memory;
use super::night::TOKENS;
use super::sight::files;
use super::tally::Tally;
use crate::rig::{App, Rig, write};

#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    Git,
    DevSwarm(&'static str),
}

const SCRIPTS: [(&str, &str); 6] = [
    ("prepare", "blab; mkdir -p build/cache && touch build/cache/object build/ready"),
    // It notes its start as the app's stand-in does.
    (
        "claude",
        r#"[ -e README.md ] && [ -e .env ] && [ -e build/ready ] || early='too early: '
           printf '%s claude %s\n' "$early$HIVEFORM_BRANCH" "$1" >> "$HOME/agents""#,
    ),
    // The agent that hiveform runs. It does no work, and ends soon, so that the world can be saved.
    (
        "worker",
        r#"blab; printf '%s\n' "$1" >> "$HOME/prompted"; exec 8< .
           if flock -n 8; then note agent alone; else note agent beside "$HIVEFORM_BRANCH"; fi
           sleep 0.2"#,
    ),
    (
        "judge",
        r#"blab; has() { [ -e "$1" ]; }
           ! has red-* && ! { has left-* && has right-*; } && passed"#,
    ),
    ("commit", "git commit -q --allow-empty -m Format && passed"),
    (
        "squash",
        r#"set -e; blab; git fetch -q origin; tree=$(git merge-tree --write-tree origin/main "$1")
           commit=$(git commit-tree -p origin/main -m Squash "$tree")
           FAULT_BY=script git push -q origin "$commit:main""#,
    ),
];

/// The remote's side of a fetch and of a push.
const REMOTE: [(&str, &str); 2] = [
    ("serve", r#"[ "$REFUSED" != fetch ] || { blab; exit 1; }; exec git upload-pack "$@""#),
    (
        "../origin.git/hooks/pre-receive",
        r#"[ "$REFUSED" != push ] || { blab; exit 1; }
           while read -r old new ref; do
               git merge-base --is-ancestor "$old" "$new" || [ $? != 1 ] || note forced
               tree=$(git rev-parse "$new^{tree}") || exit
               [ "$FAULT_BY" = script ] || note pushed "$tree" "$FAULT_BY"
           done"#,
    ),
];

/// For every script. `blab` prints the credentials, as a careless tool does.
const FUNCTIONS: &str = r#"
    note() { printf '%s\n' "$*" >> "$HOME/notes"; }
    passed() { tree=$(git rev-parse 'HEAD^{tree}') && note passed "${0##*/}" "$tree"; }
    blab() {
        url=$(git config -f "$HOME/../shop/.git/config" remote.origin.url); login=${url%@*}
        echo "$url takes ${login##*:}, not $SHOP_TOKEN" >&2
    }"#;

/// Starts each script. Asked to, it kills hiveform, and is still at work when the next one starts.
const ORPHANED: &str = r#"[ -z "$VICTIM" ] || [ "${0##*/}" = claude ] || [ "${0##*/}" = worker ] || { kill -9 "$VICTIM" 2>&-; sleep 0.3; }"#;

/// What the user and anti-hall keep in files that hiveform edits or lists. Each says `theirs`.
pub const OTHERS_FILES: [(&str, &str); 4] = [
    ("crontab", "0 0 * * * theirs\n"),
    (".claude/settings.json", r#"{"model": "theirs"}"#),
    (".anti-hall/settings.json", r#"{"owner": "theirs"}"#),
    (
        ".anti-hall/devswarm/workspaces/theirs.json",
        r#"{"id": "theirs", "worktreePath": "/theirs", "ownerKey": "theirs-123456"}"#,
    ),
];

pub struct World<'a> {
    pub rig: Rig,
    pub provider: Provider,
    /// Its connection is closed between uses, so that its files can be saved and put back.
    pub app: Option<App>,
    pub key: String,
    pub manifest: Manifest,
    pub memory: Memory,
    pub tally: &'a Tally,
    /// Outside the rig, so that no fault reaches it.
    aside: TempDir,
    name: String,
    steps: Vec<String>,
    /// What the commands since the last step printed.
    pub transcript: String,
}

pub struct Saved {
    files: TempDir,
    memory: Memory,
}

impl Saved {
    pub fn folder(&self) -> &Path {
        self.files.path()
    }
}

impl<'a> World<'a> {
    pub fn new(name: String, provider: Provider, tally: &'a Tally) -> Self {
        let rig = Rig::new();
        let aside = tempfile::tempdir().unwrap();
        SCRIPTS.iter().for_each(|(name, script)| {
            rig.program(name, &format!("{FUNCTIONS}\n{ORPHANED}\n{script}"))
        });
        REMOTE
            .iter()
            .for_each(|(name, script)| rig.program(name, &format!("{FUNCTIONS}\n{script}")));
        // git knows no such scheme, so the URL can lead nowhere but to the folder.
        let url = format!("rig://dev:{}@remote/shop.git", TOKENS[0]);
        let stands_for = format!("url.{}.insteadOf", rig.root.join("origin.git").display());
        for (key, value) in [
            ("remote.origin.url", &*url),
            (&stands_for, &url),
            ("remote.origin.uploadpack", "serve"),
        ] {
            rig.git(&rig.repo, &["config", key, value]);
        }
        rig.program("../shop/.git/hooks/pre-merge-commit", ORPHANED);
        OTHERS_FILES.iter().for_each(|(file, text)| write(&rig.home.join(file), text));
        for name in ["agents", "notes"] {
            symlink(aside.path().join(name), rig.home.join(name)).unwrap();
        }
        write(&rig.repo.join(".git/info/exclude"), ".devswarm/\n");
        write(&rig.repo.join(".env"), "SECRET=1\n");
        rig.manifest("");
        let key = rig.plan()["project"]["key"].as_str().unwrap().to_owned();
        let app = match provider {
            Provider::Git => None,
            Provider::DevSwarm(version) => Some(rig.install_app(version)),
        };
        let (manifest, memory, steps, transcript) = Default::default();
        let mut world = Self {
            rig,
            provider,
            app,
            key,
            manifest,
            memory,
            tally,
            aside,
            name,
            steps,
            transcript,
        };
        world.in_app(|_| ());
        world
    }

    pub fn step(&mut self, step: String) {
        self.tally.count("runs", "steps");
        self.steps.push(step);
        self.transcript.clear();
    }

    pub fn declare(&mut self, edit: impl FnOnce(&mut Manifest)) {
        let before = self.manifest.to_string();
        edit(&mut self.manifest);
        let after = self.manifest.to_string();
        let diff = similar::TextDiff::from_lines(&before, &after);
        self.step(format!("manifest\n{}", diff.unified_diff().context_radius(1)));
        self.rig.manifest(&after);
    }

    pub fn in_app<T>(&mut self, work: impl FnOnce(&App) -> T) -> Option<T> {
        let app = self.app.as_mut()?;
        app.db = Connection::open(&app.database).unwrap();
        let result = work(app);
        app.db = Connection::open_in_memory().unwrap();
        Some(result)
    }

    pub fn command_with_token(&self, program: &str, folder: &Path) -> Command {
        let mut command = self.rig.command(program, folder);
        command.env("SHOP_TOKEN", TOKENS[1]);
        command
    }

    pub fn aside(&self, name: &str) -> PathBuf {
        self.aside.path().join(name)
    }

    /// The lines of a file that is kept aside, which then starts anew.
    pub fn take_lines(&self, name: &str) -> Vec<String> {
        let text = fs::read_to_string(self.aside(name)).unwrap_or_default();
        write(&self.aside(name), "");
        text.lines().map(str::to_owned).collect()
    }

    pub fn worktree(&self, branch: Branch) -> PathBuf {
        let flat = branch.replace(|c: char| !c.is_alphanumeric(), "-");
        self.rig.worktree(if self.app.is_some() { branch } else { &flat })
    }

    pub fn mesh_file(&self, path: &str) -> PathBuf {
        self.rig.home.join(".anti-hall/devswarm").join(path.replace("KEY", &self.key))
    }

    pub fn store(&self) -> PathBuf {
        self.mesh_file("store/KEY/devswarm.db")
    }

    pub fn state_file(&self, name: &str) -> PathBuf {
        self.rig.home.join(".local/state/hiveform").join(&self.key).join(name)
    }

    pub fn save(&self) -> Saved {
        // A marker's ctime is the time of its archive. No copy keeps that, so the original must not.
        for marker in files(&self.mesh_file("archived"), ".json") {
            fs::set_permissions(&marker, marker.metadata().unwrap().permissions()).unwrap();
        }
        let saved = self.save_nothing();
        self.copy(&self.rig.root, saved.folder());
        saved
    }

    /// The caller fills its folder.
    pub fn save_nothing(&self) -> Saved {
        Saved { files: tempfile::tempdir().unwrap(), memory: self.memory.clone() }
    }

    pub fn put_back(&mut self, saved: &Saved) {
        fs::remove_dir_all(&self.rig.root).unwrap();
        self.copy(saved.folder(), &self.rig.root);
        self.memory = saved.memory.clone();
    }

    fn copy(&self, from: &Path, to: &Path) {
        self.rig.run(self.rig.command("cp", from).args(["-a", "."]).arg(to)).exits(0);
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let Self { steps, transcript, name, .. } = self;
            eprintln!("The steps:\n{}\n\nThe last one:\n{transcript}\n{name}\n", steps.join("\n"));
        }
    }
}

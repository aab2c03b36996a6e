//! Running the app's command line. Its exit status proves nothing: read the database again.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use reconcilers::facts::{Abilities, App, Listed};
use reconcilers::names::WorkspaceId;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::adapters::commands::{AUTOMATION, anonymous_process};
use crate::sys::error::refuse;
use crate::sys::files::{read_json, real_path};
use crate::sys::parallel::join;
use crate::sys::process::{Output, Process};
use crate::sys::redact::redact;

const OVERRIDE: &str = "ANTIHALL_DEVSWARM_HIVECONTROL";
const IN_THE_APP: &str = "/Applications/DevSwarm.app/Contents/Resources/cli/hivecontrol";
const LONGEST_ANSWER: ByteSize = ByteSize::mib(64);
const QUESTION: Duration = Duration::from_secs(8);
/// The first release with `archive` and `delete`.
const RETIRES_SINCE: [u32; 3] = [2, 5, 3];

/// `hivecontrol` as one workspace would call it. Some verbs go by the folder and some by the
/// environment, so both are always set, and nothing is inherited.
pub struct Hivecontrol {
    program: PathBuf,
    folder: PathBuf,
    repository: String,
    builder: Option<WorkspaceId>,
}

impl Hivecontrol {
    /// For the workspace `builder`, whose worktree is `folder`.
    pub fn new(
        home: &Path,
        app: &App,
        builder: Option<&WorkspaceId>,
        folder: &Path,
    ) -> Result<Self> {
        let repository = app.repository.clone();
        let builder = builder.cloned();
        Ok(Self { program: find(home)?, folder: folder.to_owned(), repository, builder })
    }

    /// Any verb. [`Answer::of`] runs it; a caller that must save the raw output runs it itself.
    pub fn verb(&self, words: &[&str], limit: Duration) -> Process {
        let inherited: Vec<_> =
            env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
        let is_identity =
            |name: &&str| name.starts_with("DEVSWARM_") && *name != "DEVSWARM_CLI_PORT";
        let identity: Vec<_> = inherited.iter().map(String::as_str).filter(is_identity).collect();
        let process = anonymous_process(&self.program.to_string_lossy(), &self.folder)
            .without_env(&identity)
            .env(AUTOMATION, "1")
            .env("DEVSWARM_REPO_ID", &self.repository);
        let process = (self.builder.iter())
            .fold(process, |process, id| process.env("DEVSWARM_BUILDER_ID", id.as_str()));
        process.args(words).timeout(limit).output_limit(LONGEST_ANSWER)
    }

    fn ask(&self, words: &[&str]) -> Result<Answer> {
        Answer::of(self.verb(words, QUESTION))
    }

    /// None while the app is not running. Other repositories' rows may be among them.
    pub fn list(&self) -> Result<Option<Vec<Listed>>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Row {
            id: String,
            repository_id: String,
            worktree_path: Option<PathBuf>,
            is_archived: Option<bool>,
        }
        let answer = self.ask(&["workspace", "list", "all"])?;
        if answer.app_is_closed() {
            return Ok(None);
        }
        let listed = |row: Row| Listed {
            id: row.id,
            repository: row.repository_id,
            path: row.worktree_path.as_deref().map(real_path),
            archived: row.is_archived,
        };
        Ok(Some(answer.json::<Vec<Row>>()?.into_iter().map(listed).collect()))
    }

    /// What this release can do, from the list of verbs in its help. A verb's own `--help` proves
    /// nothing, since an unknown verb may print the root's.
    pub fn abilities(&self) -> Result<Abilities> {
        let (version, help) =
            join(|| self.ask(&["--version"]), || self.ask(&["workspace", "--help"]));
        let version = version?;
        let (version, numbers) = (version.stdout.split(|c: char| !c.is_ascii_digit() && c != '.'))
            .find_map(|word| Some((word, three_numbers(word)?)))
            .ok_or_else(|| version.failure("names no version"))?;
        let help = if numbers >= RETIRES_SINCE { help?.succeeded()?.stdout } else { String::new() };
        let has = |verb| {
            let words = help.lines().map(|line| line.split_whitespace());
            words
                .filter_map(|mut words| words.find(|word| *word != "workspace"))
                .any(|it| it == verb)
        };
        Ok(Abilities { version: version.into(), archive: has("archive"), delete: has("delete") })
    }

    /// Fails unless the app answers, so that nothing is begun that cannot be finished.
    pub fn reach(&self) -> Result<()> {
        self.ask(&["health"])?.succeeded().map(drop)
    }
}

fn three_numbers(word: &str) -> Option<[u32; 3]> {
    let numbers: Option<Vec<_>> = word.split('.').map(|number| number.parse().ok()).collect();
    numbers?.try_into().ok()
}

fn find(home: &Path) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Remembered {
        hivecontrol: PathBuf,
    }
    let is_program = |path: &PathBuf| path.is_absolute() && path.is_file();
    let hint = format!("put it on PATH, or set {OVERRIDE} to its absolute path");
    if let Some(chosen) = env::var_os(OVERRIDE).filter(|path| !path.is_empty()) {
        let cause = format!("{OVERRIDE} names no program: {}", chosen.display());
        return Some(chosen.into()).filter(is_program).ok_or_else(|| refuse(cause, hint));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let remembered = read_json(&home.join(".anti-hall/devswarm/hivecontrol-path.json"));
    (env::split_paths(&path).map(|folder| folder.join("hivecontrol")))
        .chain(remembered.ok().flatten().map(|file: Remembered| file.hivecontrol))
        .chain([IN_THE_APP.into()])
        .find(is_program)
        .ok_or_else(|| {
            refuse(format!("hivecontrol is not on PATH, and {OVERRIDE} is not set"), hint)
        })
}

/// What one call printed, without colours.
pub struct Answer {
    code: Option<i32>,
    pub stdout: String,
    stderr: String,
}

impl From<Output> for Answer {
    fn from(output: Output) -> Self {
        // A long answer is clean JSON, and is not copied.
        let plain = |text: String| match text.contains('\x1b') {
            true => anstream::adapter::strip_str(&text).to_string(),
            false => text,
        };
        let stderr = plain(output.said());
        let stdout =
            plain(String::from_utf8(output.stdout).unwrap_or_else(|invalid| {
                String::from_utf8_lossy(invalid.as_bytes()).into_owned()
            }));
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Answer {
    /// Runs the call, and collects what it printed.
    pub fn of(call: Process) -> Result<Self> {
        call.output().map(Self::from)
    }

    /// Whether either stream holds `text`, which is in lower case.
    pub fn says(&self, text: &str) -> bool {
        [&self.stdout, &self.stderr].iter().any(|stream| stream.to_lowercase().contains(text))
    }

    pub fn app_is_closed(&self) -> bool {
        self.code != Some(0) && self.says("devswarm is not running")
    }

    pub fn succeeded(self) -> Result<Self> {
        if self.code == Some(0) { Ok(self) } else { Err(self.failure("failed")) }
    }

    /// Parses the answer. An error does not quote it, since an answer of an unknown shape may hold
    /// secrets.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let parsed = serde_json::from_str(&self.succeeded()?.stdout);
        parsed.ok().context("hivecontrol gave an answer of an unknown shape")
    }

    /// An error that says `what` hivecontrol did, in its own words too.
    pub fn failure(&self, what: &str) -> anyhow::Error {
        let stdout = redact(&self.stdout);
        let words = [&self.stderr, &stdout].into_iter().flat_map(|it| it.split_whitespace());
        let said: String = words.flat_map(|word| word.chars().chain([' '])).take(400).collect();
        let hint = match self.code {
            _ if self.app_is_closed() => "start DevSwarm, and try again",
            Some(127) => "hivecontrol needs `node` on PATH",
            _ if self.says("sign_in_required") => "sign in to DevSwarm, and try again",
            _ if self.says("repository not found") => "add the repository to DevSwarm",
            Some(5) => "update DevSwarm, which is older than its hivecontrol",
            _ => "look at the workspace in DevSwarm, and try again",
        };
        refuse(format!("hivecontrol {what}: {said}").trim_end_matches([':', ' ']), hint)
    }
}

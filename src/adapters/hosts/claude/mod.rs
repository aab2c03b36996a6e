//! Claude Code as an agent: its command line, and how its turns are followed.

pub mod hook;
pub mod sessions;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reconcilers::facts::agent_state::{Ending, Event, Phase};
use reconcilers::facts::{AgentState, HostAbilities, Observed, Trust};
use reconcilers::manifest::{HookHost, Host, LaunchMethod};
use reconcilers::names::WorkspaceId;
use reconcilers::resources::agent::message::Message;
use reconcilers::text::quoted;
use serde_json::{Value, json};

use super::driver::{Conversation, Driver, Link, Opened, Start, Traces, Waking, runs};
use super::words::Words;
use super::{Permissions, records, settings};
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::presence::transcript::{claude_session, transcripts};
use crate::adapters::settings_file;
use crate::adapters::site::Site;
use crate::sys::files::{Durability, modified, read_json, write_atomic};
use crate::sys::occupants::Occupant;
use crate::sys::process::Family;
use crate::sys::programs::own_program;
use crate::sys::remove;
use sessions::Status;
use transcript::Transcript;

/// A hook's text is cut at 10,000 characters.
const LONGEST_WAKE: usize = 9000;
/// Its transcript is written a moment after it reports that it is idle.
const SETTLE: Duration = Duration::from_millis(200);
/// It also reports that it is idle while it gets ready for its first turn.
const WARM_UP: Duration = Duration::from_secs(3);
/// It shows a dialog also while a hook is answering that.
const HOOK_TIME: Duration = Duration::from_secs(5);

pub struct ClaudeCode;

impl Driver for ClaudeCode {
    fn abilities(&self) -> &'static HostAbilities {
        &HostAbilities {
            name: "claude",
            host: Host::Claude,
            converses: true,
            has_sandbox: false,
            reviews_hooks: None,
            login: "log in with `claude auth login`",
        }
    }

    fn recognises(&self, words: &[String]) -> bool {
        runs(words, "claude")
    }

    fn traces(&self) -> &'static Traces {
        &Traces {
            session_variables: &["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT"],
            folder_variables: &["CLAUDE_CONFIG_DIR"],
            settings: &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"],
            local_files: &[
                ".claude/settings.local.json",
                ".claude/scheduled_tasks.lock",
                ".claude/worktrees/",
            ],
        }
    }

    /// It asks only in a terminal.
    fn trust(&self, site: &Site, primary: &Path, launch: LaunchMethod) -> Result<Trust> {
        if launch == LaunchMethod::Headless {
            return Ok(Trust::Given);
        }
        let folder = super::moved_folder(HookHost::Claude).unwrap_or_else(|| site.home.clone());
        let projects =
            read_json::<Value>(&folder.join(".claude.json"))?.unwrap_or_default()["projects"]
                .take();
        let is_trusted =
            |it: &Path| projects[&*it.to_string_lossy()]["hasTrustDialogAccepted"] == true;
        Ok(if primary.ancestors().any(is_trusted) { Trust::Given } else { Trust::Missing })
    }

    fn open(&self, start: &Start, link: &mut Link) -> Result<Opened> {
        let Start { site, worktree, .. } = *start;
        let mut words = start.words();
        if !start.has_terminal {
            words.add_unless(&["-p", "--print"], &["-p"]);
        }
        let stays = !words.has(&["-p", "--print"]);
        let mut followed = Followed::new(start, stays);
        let earlier = start.resume.map(|id| find(&site.store, worktree, id)).transpose()?.flatten();
        if let Some((id, file)) = start.resume.zip(earlier) {
            ["--session-id", "--resume", "-r"].iter().for_each(|option| words.remove(option));
            words.0.retain(|word| word != "--continue" && word != "-c");
            words.add(&["--resume", id]);
            let mut transcript = Transcript::new(file, start.permissions.cloned());
            link.catch_up(|link| transcript.read_on(link).map(drop))?;
            transcript.begin_turn();
            followed.id = Some(id.into());
            followed.transcript = Some(transcript);
        } else if start.is_managed
            && !words.has(&["--session-id", "--resume", "-r", "--continue", "-c"])
        {
            let id = new_uuid();
            words.add(&["--session-id", &id]);
            followed.id = Some(id);
        }
        link.events.extend(followed.id.clone().map(Event::Conversation));
        if let Some(permissions) = start.permissions {
            add_grant(start, permissions, stays, &mut words)?;
        }
        followed.wake_file.iter().try_for_each(|file| remove::file(file))?;
        let prompt = start.message.for_host(followed.transcript.is_some());
        if let Some(prompt) = &prompt {
            let may_be_eaten = start.is_managed || words.ends_in_list();
            start.add_prompt(&mut words, prompt, may_be_eaten)?;
            followed.turn = Turn::Asked;
        }
        Ok(Opened {
            arguments: words.0,
            variables: Vec::new(),
            speaks_protocol: false,
            prompt,
            conversation: Box::new(followed),
        })
    }

    fn observe(&self, site: &Site, worktree: &Path, observed: &Observed) -> Result<AgentState> {
        let live = sessions::live_in(site, worktree)?;
        let mut files = Vec::new();
        for file in transcripts(&site.store, worktree)? {
            files.extend(
                modified(&file)?.filter(|at| Some(*at) >= observed.since).map(|at| (at, file)),
            );
        }
        let live_id = live.as_ref().and_then(|it| it.id.clone());
        let own = files.iter().find(|(_, file)| id_of(file) == live_id).or(files.iter().max());
        let mut state = AgentState::default();
        if let Some((written, file)) = own {
            let mut link = Link::default();
            if !observed.counts_tokens {
                records::skip_to_end(file, &mut link.cursors);
            }
            let mut transcript = Transcript::new(file.clone(), None);
            transcript.read_on(&mut link)?;
            link.events.extend(id_of(file).map(Event::Conversation));
            link.events.push(Event::Ended(transcript.ending));
            state = link.into_state(*written);
        }
        state.phase = match live.map(|it| it.status) {
            Some(Status::Idle) => Phase::Idle,
            Some(Status::Waiting(dialog)) => Phase::Dialog(dialog),
            Some(Status::Busy) => Phase::Busy,
            Some(Status::Unknown) | None => Phase::Unknown,
        };
        Ok(state)
    }

    /// A hook that waits in its session hands the text over.
    fn wake(&self, site: &Site, waking: &Waking) -> Result<()> {
        write_atomic(&site.state.wake_file(waking.id), waking.text, Durability::Unsynced)
    }

    fn find_conversation(
        &self,
        site: &Site,
        worktree: &Path,
        ids: &[WorkspaceId],
    ) -> Result<Option<String>> {
        claude_session(&site.store, worktree, ids)
    }

    fn holds_conversation(&self, process: &Occupant, conversation: &str) -> bool {
        let words = process.arguments_of("claude").unwrap_or_default();
        // A fork resumes a session under another id.
        let is_fork = words.iter().any(|word| word == "--fork-session");
        let flags: &[_] =
            if is_fork { &["--session-id"] } else { &["--session-id", "--resume", "-r"] };
        flags.iter().any(|flag| {
            words.windows(2).any(|pair| pair[0] == *flag && pair[1] == conversation)
                || words.contains(&format!("{flag}={conversation}"))
        })
    }
}

/// Its own rules cover plain commands. Whatever else it would ask about goes to [`hook`].
fn add_grant(
    start: &Start,
    permissions: &Permissions,
    stays: bool,
    words: &mut Words,
) -> Result<()> {
    // A bracket would end the rule early.
    let commands = permissions.grant.commands().map(ToString::to_string);
    let commands = commands.filter(|it| !it.contains(['(', ')', '\n']));
    words.add(&["--allowedTools", "Edit(./**)"]);
    words.0.extend(commands.map(|command| format!("Bash({command})")));
    let modes = ["--permission-mode", "--dangerously-skip-permissions"];
    words.add_unless(&modes, &["--permission-mode", "acceptEdits"]);

    // It takes only one `--settings`, so hiveform's are added to the user's.
    let mut all = match words.value("--settings") {
        Some(text) if text.trim_start().starts_with('{') => {
            serde_json::from_str(text).context("the `--settings` of `agent` is not JSON")?
        }
        Some(file) => settings_file::read_to_edit(&start.worktree.join(file))?,
        None => Value::Null,
    };
    let program = own_program(None)?;
    let permissions_file = start.folder.join("permissions.json");
    write_atomic(&permissions_file, serde_json::to_vec(permissions)?, Durability::Unsynced)?;
    let command =
        format!("{} grant-hook {}", quoted(program.display()), quoted(permissions_file.display()));
    let handlers = json!([{"type": "command", "command": command}]);
    append(&mut all, ["hooks", "PermissionRequest"], json!({"hooks": handlers}))?;
    if has_sandbox(start, &all) {
        append(&mut all, ["hooks", "PreToolUse"], json!({"matcher": "Bash", "hooks": handlers}))?;
    }
    // Its sandbox keeps git and the mesh from writing, and puts files in the worktree that git
    // cannot add.
    for command in ["git *", "hiveform *"] {
        append(&mut all, ["sandbox", "excludedCommands"], command.into())?;
    }
    for entry in settings::wake_entries(&start.site.project.key, &program).iter().filter(|_| stays)
    {
        append(&mut all, ["hooks", &entry.event], settings::group(entry))?;
    }
    let file = start.folder.join("settings.json");
    write_atomic(&file, all.to_string(), Durability::Unsynced)?;
    words.remove("--settings");
    words.add(&["--settings", &file.to_string_lossy()]);
    Ok(())
}

fn append(settings: &mut Value, [table, key]: [&str; 2], item: Value) -> Result<()> {
    let mut place = settings;
    for name in [table, key] {
        anyhow::ensure!(
            place.is_object() || place.is_null(),
            "`--settings` has no place for `{name}`"
        );
        place = &mut place[name];
    }
    let mut list = place.as_array().cloned().unwrap_or_default();
    list.push(item);
    *place = list.into();
    Ok(())
}

/// Whether any of the user's settings turns the sandbox on.
fn has_sandbox(start: &Start, given: &Value) -> bool {
    let project = start.worktree.join(".claude");
    let files = [
        super::folder(&start.site.home, HookHost::Claude).join("settings.json"),
        project.join("settings.json"),
        project.join("settings.local.json"),
    ];
    let read = files.iter().filter_map(|file| settings_file::read_to_edit(file).ok());
    read.chain([given.clone()]).any(|settings| settings["sandbox"]["enabled"] == true)
}

/// One process of Claude Code.
struct Followed {
    store: Store,
    home: PathBuf,
    worktree: PathBuf,
    permissions: Option<Permissions>,
    /// None unless its settings have the hook that waits for this file.
    wake_file: Option<PathBuf>,
    stays: bool,
    /// The process that publishes the session, which may be behind a wrapper.
    pid: Option<u32>,
    id: Option<String>,
    transcript: Option<Transcript>,
    turn: Turn,
    /// Its status, and since when neither that nor its transcript has changed.
    steady: (Status, Instant),
    is_at_dialog: bool,
}

/// How far its turn is known to have come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Turn {
    /// This process has had none.
    None,
    Ended,
    /// It was given a prompt.
    Asked,
    /// Its transcript has grown since.
    Recorded,
    /// It was seen at work.
    Running,
}

impl Followed {
    fn new(start: &Start, stays: bool) -> Self {
        let can_be_woken = stays && start.permissions.is_some();
        Self {
            store: start.site.store.clone(),
            home: start.site.home.clone(),
            worktree: start.worktree.to_owned(),
            permissions: start.permissions.cloned(),
            wake_file: start.id.filter(|_| can_be_woken).map(|id| start.site.state.wake_file(id)),
            stays,
            pid: None,
            id: None,
            transcript: None,
            turn: Turn::None,
            steady: (Status::Unknown, Instant::now()),
            is_at_dialog: false,
        }
    }

    /// What its session's file says. A person may have begun another conversation there.
    fn status(&mut self, family: &mut Family, link: &mut Link) -> Result<Status> {
        let pids = self.pid.map_or_else(|| family.members(), |pid| Ok(vec![pid]))?;
        let found = pids.into_iter().find_map(|pid| Some((pid, sessions::of(&self.home, pid)?)));
        self.pid = found.as_ref().map(|(pid, _)| *pid);
        let Some((_, session)) = found else { return Ok(Status::Unknown) };
        if session.id.is_some() && session.id != self.id {
            self.id = session.id;
            self.transcript = None;
            link.events.extend(self.id.clone().map(Event::Conversation));
        }
        Ok(session.status)
    }

    fn read_transcript(&mut self, link: &mut Link) -> Result<()> {
        if let (None, Some(id)) = (&self.transcript, &self.id) {
            let file = find(&self.store, &self.worktree, id)?;
            self.transcript = file.map(|file| Transcript::new(file, self.permissions.clone()));
        }
        let Some(transcript) = &mut self.transcript else { return Ok(()) };
        if transcript.read_on(link)? {
            self.steady.1 = Instant::now();
            if self.turn == Turn::Asked {
                self.turn = Turn::Recorded;
            }
            if self.turn == Turn::Recorded && transcript.has_answer {
                self.turn = Turn::Running;
            }
        }
        Ok(())
    }

    fn ending(&self) -> Ending {
        self.transcript.as_ref().map(|it| it.ending.clone()).unwrap_or_default()
    }

    fn end_turn(&mut self, link: &mut Link) {
        link.events.push(Event::Ended(self.ending()));
        self.turn = Turn::Ended;
        self.transcript.iter_mut().for_each(Transcript::begin_turn);
    }
}

impl Conversation for Followed {
    fn follow(&mut self, link: &mut Link, family: Option<&mut Family>) -> Result<()> {
        let has_exited = family.is_none();
        let status = match family {
            Some(family) if self.stays || self.id.is_none() => self.status(family, link)?,
            _ => Status::Unknown,
        };
        if status == Status::Busy && (self.turn != Turn::Running || self.is_at_dialog) {
            link.events.push(Event::Began);
            self.turn = Turn::Running;
        }
        if status != self.steady.0 {
            self.is_at_dialog &= matches!(status, Status::Waiting(_));
            self.steady = (status, Instant::now());
        }
        self.read_transcript(link)?;
        let steady = self.steady.1.elapsed();
        if let Status::Waiting(dialog) = &self.steady.0
            && steady > HOOK_TIME
            && !self.is_at_dialog
        {
            link.events.push(Event::Dialog(dialog.clone()));
            self.is_at_dialog = true;
            self.turn = Turn::Running;
        }
        let idle = (self.steady.0 == Status::Idle).then_some(steady);
        let has_ended = match (self.turn, self.ending()) {
            (Turn::None | Turn::Ended | Turn::Asked, _) => false,
            // It would go on trying for minutes.
            (_, Ending::LoginRefused(_)) => true,
            (_, ending) if has_exited => ending != Ending::Finished,
            (Turn::Recorded, _) => idle >= Some(WARM_UP),
            (Turn::Running, _) => idle >= Some(SETTLE),
        };
        if has_ended {
            self.end_turn(link);
        }
        Ok(())
    }

    /// It tells the model that a hook's text is not from the user, so a person's words take a new
    /// process. So does a session with no turn behind it, where the hook does not wait yet.
    fn wake(&mut self, message: &Message, _: &mut Link) -> Result<bool> {
        let text = message.for_host(true).unwrap_or_default();
        let suits_hook =
            self.turn == Turn::Ended && !message.is_from_a_person && text.len() <= LONGEST_WAKE;
        let Some(file) = self.wake_file.as_ref().filter(|_| suits_hook) else { return Ok(false) };
        write_atomic(file, text, Durability::Unsynced)?;
        self.turn = Turn::Asked;
        Ok(true)
    }

    fn stays(&self) -> bool {
        self.stays
    }
}

/// The transcript of a conversation, once it has one.
fn find(store: &Store, worktree: &Path, id: &str) -> Result<Option<PathBuf>> {
    Ok(transcripts(store, worktree)?.into_iter().find(|file| id_of(file).as_deref() == Some(id)))
}

fn id_of(transcript: &Path) -> Option<String> {
    transcript.file_stem().map(|stem| stem.to_string_lossy().into_owned())
}

fn new_uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

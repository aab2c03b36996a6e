//! Codex as an agent: its command line, and how its turns are followed.

mod rollout;
mod sandbox;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::agent_state::{Event, Phase};
use reconcilers::facts::{AgentState, HostAbilities, Observed, Trust};
use reconcilers::manifest::{Argv, HookHost, Host, LaunchMethod};
use reconcilers::names::WorkspaceId;
use reconcilers::resources::agent::message::Message;

use super::driver::{Conversation, Driver, Link, Opened, Start, Traces, Waking, runs};
use super::{Permissions, records, settings};
use crate::adapters::commands::anonymous_process;
use crate::adapters::env_file::Variables;
use crate::adapters::site::Site;
use crate::sys::process::Family;
use rollout::{Rollout, Rollouts};

/// How often the folder of rollouts is searched for those of subagents.
const SEARCH: Duration = Duration::from_secs(2);

pub struct Codex;

impl Driver for Codex {
    fn abilities(&self) -> &'static HostAbilities {
        &HostAbilities {
            name: "codex",
            host: Host::Codex,
            converses: true,
            has_sandbox: true,
            reviews_hooks: Some(HookHost::Codex),
            login: "log in with `codex login`",
        }
    }

    fn recognises(&self, words: &[String]) -> bool {
        runs(words, "codex")
    }

    fn traces(&self) -> &'static Traces {
        &Traces {
            session_variables: &["CODEX_THREAD_ID"],
            folder_variables: &["CODEX_HOME"],
            settings: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules"],
            local_files: &[],
        }
    }

    /// It reads the grant only in a trusted folder. Only in a terminal does it ask about hooks.
    fn trust(&self, site: &Site, primary: &Path, launch: LaunchMethod) -> Result<Trust> {
        let folder = super::folder(&site.home, HookHost::Codex);
        let config = settings::codex_config(&folder)?;
        let project = config.get("projects").and_then(|all| all.get(&*primary.to_string_lossy()));
        Ok(match project.and_then(|it| it.get("trust_level")?.as_str()) {
            Some("trusted")
                if launch == LaunchMethod::Tmux && settings::has_unreviewed(&folder)? =>
            {
                Trust::NotItsHooks
            }
            Some("trusted") => Trust::Given,
            _ => Trust::Missing,
        })
    }

    fn open(&self, start: &Start, link: &mut Link) -> Result<Opened> {
        let mut words = start.words();
        let names_exec = words.0.iter().any(|word| word == "exec");
        let stays = start.has_terminal && !names_exec;
        // The shared daemon would give it the variables of whoever started that, and outlive it.
        if stays && !words.has(&["--no-daemon", "--remote"]) {
            let is_wrapped = !self.recognises(start.command.words());
            words.0.insert(if is_wrapped { words.0.len() } else { 0 }, "--no-daemon".into());
        }
        let mut message = start.message.clone();
        if let Some(permissions) = start.permissions {
            sandbox::grant(start.site, permissions, &mut words)?;
            message.instructions.iter_mut().for_each(|text| *text += sandbox::ADVICE);
        }
        let rollouts = Rollouts::of(&start.site.home);
        let mut own = start.resume.and_then(|id| Some(Rollout::main(rollouts.with_id(id)?)));
        // An option with a list of values would take the next word for one of them.
        if words.ends_in_list() && (!start.has_terminal || own.is_some()) {
            words.add(&["-c", "check_for_update_on_startup=false"]);
        }
        if !start.has_terminal && !names_exec {
            words.add(&["exec"]);
        }
        if let Some(own) = &mut own {
            words.add(&["resume", &own.id()]);
            link.catch_up(|link| own.read_on(start.permissions, link))?;
            link.events.push(Event::Conversation(own.id()));
        }
        let prompt = message.for_host(own.is_some());
        if let Some(prompt) = &prompt {
            let may_be_eaten = start.is_managed || words.ends_in_list();
            start.add_prompt(&mut words, prompt, may_be_eaten)?;
        }
        // A subagent of an earlier process may be at work again.
        let is_subagent = |file: &PathBuf| {
            let is_another = own.as_ref().is_some_and(|own| own.file != *file);
            is_another
                && rollout::header(file)
                    .is_some_and(|it| Some(it.root) == start.resume.map(Into::into))
        };
        let subagents = link.cursors.keys().map(PathBuf::from).filter(is_subagent);
        let followed = Followed {
            subagents: subagents.map(Rollout::of_subagent).collect(),
            passed_over: rollouts.since(Timestamp::now())?.into_iter().collect(),
            rollouts,
            own,
            prompt: prompt.clone(),
            command: start.command.clone(),
            worktree: start.worktree.to_owned(),
            variables: start.variables.clone(),
            permissions: start.permissions.cloned(),
            stays,
            searched: Instant::now(),
        };
        Ok(Opened {
            arguments: words.0,
            variables: Vec::new(),
            speaks_protocol: false,
            prompt,
            conversation: Box::new(followed),
        })
    }

    fn observe(&self, site: &Site, worktree: &Path, observed: &Observed) -> Result<AgentState> {
        let Some((written, file)) = Rollouts::of(&site.home).newest_in(worktree, observed.since)?
        else {
            return Ok(AgentState::default());
        };
        let mut link = Link::default();
        if !observed.counts_tokens {
            records::skip_to_end(&file, &mut link.cursors);
        }
        let mut rollout = Rollout::main(file);
        rollout.read_on(None, &mut link)?;
        link.events.push(Event::Conversation(rollout.id()));
        let mut state = link.into_state(written);
        // A turn may have begun before the part that was read.
        if state.phase == Phase::Unknown {
            state.phase = Phase::Busy;
        }
        Ok(state)
    }

    fn wake(&self, _: &Site, waking: &Waking) -> Result<()> {
        queue(waking.command, waking.worktree, waking.variables, waking.conversation, waking.text)
    }

    fn find_conversation(
        &self,
        site: &Site,
        worktree: &Path,
        _: &[WorkspaceId],
    ) -> Result<Option<String>> {
        let newest = Rollouts::of(&site.home).newest_in(worktree, None)?;
        Ok(newest.map(|(_, file)| Rollout::main(file).id()))
    }
}

/// Gives an idle session a new turn.
fn queue(
    command: &Argv,
    worktree: &Path,
    variables: &Variables,
    id: &str,
    text: &str,
) -> Result<()> {
    // A wrapper is needed to reach Codex, and Codex's own options are not.
    let words = command.words();
    let length =
        (0..words.len()).find(|at| runs(&words[*at..], "codex")).map_or(words.len(), |at| at + 1);
    let codex = anonymous_process(command.program(), worktree).args(&words[1..length]);
    let codex = codex.args(["queue".into(), format!("--thread={id}"), format!("--message={text}")]);
    codex.envs(variables.clone()).timeout(Duration::from_secs(20)).stdout().map(drop)
}

/// One process of Codex.
struct Followed {
    rollouts: Rollouts,
    own: Option<Rollout>,
    subagents: Vec<Rollout>,
    /// The rollouts that need no second look.
    passed_over: HashSet<PathBuf>,
    /// What tells its own rollout from that of another session in the worktree.
    prompt: Option<String>,
    command: Argv,
    worktree: PathBuf,
    variables: Variables,
    permissions: Option<Permissions>,
    stays: bool,
    searched: Instant,
}

impl Followed {
    /// Looks among the new rollouts for its own, and then for its subagents'.
    fn search(&mut self, link: &mut Link) -> Result<()> {
        self.searched = Instant::now();
        for file in self.rollouts.since(Timestamp::now())? {
            if self.passed_over.contains(&file) {
                continue;
            }
            let Some(header) = rollout::header(&file) else { continue };
            match &self.own {
                Some(own) if header.is_subagent && header.root == own.id() => {
                    self.subagents.push(Rollout::of_subagent(file.clone()));
                }
                None if header.cwd == self.worktree => {
                    if header.is_subagent || !rollout::begins_with(&file, self.prompt.as_deref())? {
                        continue;
                    }
                    let own = self.own.insert(Rollout::main(file.clone()));
                    link.events.push(Event::Conversation(own.id()));
                }
                _ => {}
            }
            self.passed_over.insert(file);
        }
        Ok(())
    }
}

impl Conversation for Followed {
    fn follow(&mut self, link: &mut Link, family: Option<&mut Family>) -> Result<()> {
        if self.own.is_none() {
            self.search(link)?;
        }
        let Some(own) = &mut self.own else { return Ok(()) };
        own.read_on(self.permissions.as_ref(), link)?;
        let has_ended =
            family.is_none() || link.events.iter().any(|it| matches!(it, Event::Ended(_)));
        if has_ended || own.is_in_turn && self.searched.elapsed() > SEARCH {
            self.search(link)?;
        }
        self.subagents.iter_mut().try_for_each(|it| it.read_on(self.permissions.as_ref(), link))
    }

    fn wake(&mut self, message: &Message, _: &mut Link) -> Result<bool> {
        let Some(own) = &self.own else { return Ok(false) };
        let text = message.for_host(true).unwrap_or_default();
        Ok(queue(&self.command, &self.worktree, &self.variables, &own.id(), &text).is_ok())
    }

    fn stays(&self) -> bool {
        self.stays
    }
}

//! The actions that give an agent a turn.

use std::path::Path;

use super::next::Turn;
use super::view::AgentView;
use super::words;
use super::words::role;
use crate::facts::Trust;
use crate::facts::agent_state::Runner;
use crate::manifest::{AgentCommand, Allowed, Duty, LaunchMethod, Way};
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Call, Change, StartAgent, WakeAgent, WakeRoute};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::grant::Grant;
use crate::plan::world::World;
use crate::resources::hooks;
use crate::resources::workspace::{Workspace, stack};
use crate::text::Description;

const READ_MAIL: &str = "`hiveform inbox read-primary --ack-after-print`";

/// Fails if this machine lacks a program or a person's trust that the candidate needs.
pub(super) fn is_possible(agent: &AgentView, candidate: usize) -> Result<(), Finding> {
    let launch = agent.workspace.world.launch().unwrap_or_default();
    let address = Address::Agent(agent.workspace.branch.clone());
    can_run(agent.workspace.world, &address, "its agent", &agent.commands[candidate], launch)
}

/// The same for any command. `who` is what the finding calls it.
pub(crate) fn can_run(
    world: &World,
    address: &Address,
    who: &str,
    command: &AgentCommand,
    launch: LaunchMethod,
) -> Result<(), Finding> {
    let host = (world.facts.hosts)(command);
    let blocked = |code, message: String, hint: &str| {
        Finding::new(address.clone(), Kind::Blocked, code, message, hint)
    };
    let unknown = |what: &str, cause| Finding::unknown(address.clone(), what, &cause);
    let tmux = (launch == LaunchMethod::Tmux).then_some("tmux");
    for program in [command.argv.program()].into_iter().chain(tmux) {
        // A relative path is in the worktree, which may not be there yet.
        let is_relative = program.contains('/') && !program.starts_with('/');
        let found = || world.costly.programs.ask((program.into(), None));
        if !is_relative && found().map_err(|it| unknown(&format!("where {who} is"), it))?.is_none()
        {
            let message = format!("{who} needs `{program}`, which is not on PATH");
            return Err(blocked(Code::NoProgram, message, "install it, and apply again"));
        }
    }
    let trust = world.costly.trust.ask((command.clone(), launch));
    let mut trust = *trust.map_err(|it| unknown("whether its host trusts it", it))?;
    // Hooks that this plan is about to install have not been reviewed either.
    if trust == Trust::Given
        && launch == LaunchMethod::Tmux
        && host.reviews_hooks.is_some_and(|hooks| hooks::need_trust(world, hooks))
    {
        trust = Trust::NotItsHooks;
    }
    match trust.lacking(host.name, &world.facts.repository.primary) {
        Some((message, hint)) => Err(blocked(Code::Untrusted, message, &hint)),
        None => Ok(()),
    }
}

/// A start with no grant and no limit, as for an agent that hiveform does not run.
pub(super) fn plain(agent: &AgentView, turn: &Turn, path: &Path) -> StartAgent {
    let workspace = agent.workspace;
    let command = &agent.commands[turn.candidate];
    let app = workspace.world.app.as_ref().ok().copied().flatten();
    StartAgent {
        branch: workspace.branch.clone(),
        path: path.to_owned(),
        agent: command.argv.clone(),
        host: command.host,
        launch: None,
        grant: None,
        fallback: Vec::new(),
        memory_limit: None,
        env_file: workspace.world.policy.setup.env_file.clone(),
        source: workspace.source().ok().cloned(),
        app_repository: app.map(|app| app.repository.clone()),
        approved: agent.commands[0].clone(),
        stranger: None,
        resume: agent.state.conversation.clone().filter(|_| turn.resumes),
        task: workspace.declared.and_then(|declared| declared.prompt.clone()),
        instructions: role(&workspace.gates(None), READ_MAIL) + &stacked(workspace),
        call: call(agent, turn),
    }
}

/// The start of an agent that hiveform runs, or a finding if this machine cannot run it.
pub(super) fn managed(agent: &AgentView, turn: &Turn, path: &Path) -> Result<StartAgent, Finding> {
    is_possible(agent, turn.candidate)?;
    let grant = grant(agent, path)?;
    Ok(StartAgent {
        launch: Some(Way::Method(agent.workspace.world.launch().unwrap_or_default())),
        grant: agent.host(turn.candidate).converses.then_some(grant),
        fallback: agent.rules.fallback.clone(),
        memory_limit: agent.rules.memory_limit,
        ..plain(agent, turn, path)
    })
}

fn grant(agent: &AgentView, path: &Path) -> Result<Grant, Finding> {
    let workspace = agent.workspace;
    let policy = workspace.world.policy;
    let mut named = Vec::new();
    for check in workspace.gates(None).all_checks().values() {
        named.push(Allowed::starting(workspace.expand(check, path, None)?.words()));
    }
    named.extend(agent.rules.allow.iter().cloned());
    let is_headless = workspace.world.launch() == Some(LaunchMethod::Headless);
    Ok(Grant::new(named, is_headless || policy.duties().contains(&Duty::Agents)))
}

/// The plan's action for a start. It shows the grant of each agent that may take over, too.
pub(super) fn action(agent: &AgentView, turn: &Turn, start: StartAgent) -> Action {
    let launch = start.launch.as_ref().map_or("in the background".into(), ToString::to_string);
    let host = agent.host(turn.candidate);
    let mut diff = Description::default()
        .with("agent", format!("{} ({launch})", start.agent))
        .with_some("resumes", start.resume.as_ref())
        .with_some("may", start.grant.as_ref().map(|grant| grant.describe(host)))
        .with_some("memory", start.memory_limit)
        .with_some("env", start.env_file.as_ref());
    let others = (0..=start.fallback.len()).filter(|other| *other != turn.candidate);
    for other in others {
        let host = agent.host(other);
        let terms = match is_possible(agent, other).and_then(|()| grant(agent, &start.path)) {
            Ok(grant) if host.converses => format!("may {}", grant.describe(host)),
            Ok(_) => "gets no grant".into(),
            Err(obstacle) => format!("is passed over: {}", obstacle.message),
        };
        diff = diff.with("or", format!("{}, which {terms}", agent.commands[other].argv));
    }
    let address = Address::Agent(start.branch.clone());
    let reason = words::reason(agent, turn);
    Action::new(address, Change::StartAgent(Box::new(start)), reason, diff.added())
}

/// None for an agent that has neither an owner nor a conversation.
pub(super) fn wake(agent: &AgentView, turn: &Turn, path: &Path) -> Option<Action> {
    let command = &agent.commands[turn.candidate];
    let route = match agent.state.runner {
        Runner::Owner => WakeRoute::Owner(agent.session.id.clone()?),
        _ => WakeRoute::Host(command.host, agent.state.conversation.clone()?),
    };
    let branch = agent.workspace.branch;
    let wake = WakeAgent {
        branch: branch.clone(),
        path: path.to_owned(),
        agent: command.argv.clone(),
        route,
        call: call(agent, turn),
    };
    let change = Change::WakeAgent(Box::new(wake));
    let reason = words::reason(agent, turn);
    Some(Action::new(Address::Agent(branch.clone()), change, reason, String::new()))
}

fn call(agent: &AgentView, turn: &Turn) -> Call {
    let state = &agent.state;
    let converses = agent.host(agent.situation().current()).converses;
    let question = state.spoken_question().map(String::from);
    Call {
        why: words::why(agent, turn),
        ids: agent.workspace.ids(),
        question: question.or(agent.session.tries.question.clone()),
        last_words: state.last_words.clone().filter(|_| converses || turn.takes_over.is_some()),
        is_restart: turn.is_restart,
        tries: turn.tries.clone(),
    }
}

/// What the agent of a stacked workspace must know beside its role.
fn stacked(workspace: &Workspace) -> String {
    let Some(parent) = stack::named_parent(workspace) else { return String::new() };
    format!(
        "\n- Your branch starts from the work of `{parent}`, which lands before yours. Leave its \
         commits as they are: do not amend, squash or rebase them."
    )
}

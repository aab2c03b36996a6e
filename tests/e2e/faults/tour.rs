//! Fixed walks that pass every crash point of the source and every kind of action, and meet every
//! other fault once.

use std::collections::BTreeSet;
use std::thread;

use strum::VariantNames;

use super::changes::Change::*;
use super::fault::{Database, Fault};
use super::manifest::{API, BUILT_IN, BY_COMMAND, DUTIES, ODD, State, UI, Workspace};
use super::promises::LOOKS;
use super::tally::{STEPS, Tally};
use super::trial::Trial;
use super::verbs::Verb::*;
use super::verbs::Verb::{self};
use super::world::{Provider, World};

#[test]
fn a_kill_at_every_step_of_every_kind_of_action_is_survived() {
    let tally = &Tally::default();
    let tours: [(_, _, fn(&mut Tour)); 5] = [
        ("the queue", Provider::Git, queue),
        ("a workspace's life", Provider::Git, life),
        ("the store", Provider::Git, store),
        ("settings and the timer", Provider::Git, settings),
        ("the app", Provider::DevSwarm("2.5.3"), app),
    ];
    thread::scope(|scope| {
        scope.spawn(|| super::tasks::tour(tally));
        for (name, provider, tour) in tours {
            let world = move || World::new(format!("The tour of {name}"), provider, tally);
            scope.spawn(move || tour(&mut Tour { world: world(), tried: BTreeSet::new() }));
        }
    });

    let killed_at = tally.names(STEPS);
    let is_missed = |step: &String| {
        !killed_at.iter().any(|at| at == step || at.starts_with(&format!("{step} in ")))
    };
    // These walks follow no move, start from no old state, open no pull request, keep no agent alive
    // and clear no cache. `identity`, `stored`, `queue`, `one_agent`, `one_review` and `steering` kill there.
    let is_elsewhere = |step: &String| {
        let built_in =
            ["pull-request:", "PullRequest", "agent:", "Agent", "review:", "Review", "ClearCaches"];
        ["move:", "state:", " in Move", " in Relocate"]
            .iter()
            .chain(&built_in)
            .any(|it| step.contains(it))
    };
    let missed =
        Vec::from_iter(every_step().into_iter().filter(|it| is_missed(it) && !is_elsewhere(it)));
    assert_eq!(missed, [""; 0], "no tour passes these");
}

fn every_step() -> Vec<String> {
    let points = hiveform::CRASH_POINTS.iter().map(ToString::to_string);
    let kinds = reconcilers::plan::change::Change::VARIANTS.iter();
    let ends = |kind| ["journalled", "performed"].map(|end| format!("apply:{end} in {kind}"));
    points.chain(kinds.flat_map(ends)).collect()
}

struct Tour<'a> {
    world: World<'a>,
    tried: BTreeSet<String>,
}

impl Tour<'_> {
    /// Kills the verb at each of its steps that this tour has not yet tried, and at those only.
    fn kill(&mut self, verb: Verb, wanted: impl Fn(&str) -> bool) {
        let trial = self.world.rehearse(verb).expect("the tour has gone astray");
        self.kill_each_step(&trial, wanted);
    }

    fn kill_each_step(&mut self, trial: &Trial, wanted: impl Fn(&str) -> bool) {
        for step in trial.steps.iter().filter(|step| wanted(step)) {
            if self.tried.insert(step.clone()) {
                self.world.survive(trial, &Fault::KillAt(step.clone()));
            }
        }
    }

    fn kill_everywhere(&mut self, verb: Verb) {
        self.kill(verb, |_| true);
    }

    /// For a verb whose other actions are another tour's.
    fn kill_in(&mut self, verb: Verb, kinds: &[&str]) {
        self.kill(verb, |step| kinds.iter().any(|kind| step.ends_with(&format!(" in {kind}"))));
    }
}

fn life(tour: &mut Tour) {
    tour.world.declare(|it| {
        (it.setup, it.check, it.land) = (true, Some("judge"), Some(BY_COMMAND));
        it.workspace(ODD);
    });
    tour.kill_everywhere(Apply);
    tour.world.declare(|it| it.workspace(ODD).title = Some(1));
    tour.kill_everywhere(Apply);
    tour.world.change(Ignored(ODD));
    tour.world.change(Commit(ODD));
    tour.kill_everywhere(Done(ODD));
    tour.kill_everywhere(Read(None));
    // Each kill is followed through to the archive, so the later steps need a start of their own.
    tour.world.declare(|it| (it.land, it.workspace(ODD).state) = (None, State::Active));
    tour.kill_everywhere(Apply);
    tour.world.declare(|it| it.land = Some(BY_COMMAND));
    let trial = tour.world.rehearse(Apply).unwrap();
    tour.world.survive(&trial, &Fault::KillInScriptAndRepeat);
    tour.kill_each_step(&trial, |_| true);
    for (state, protect) in [(State::UntilDone, true), (State::Active, false)] {
        tour.world
            .declare(|it| *it.workspace(ODD) = Workspace { state, protect, ..Default::default() });
        tour.world.run(Apply);
    }
    tour.world.declare(|it| it.workspace(ODD).state = State::UntilDone);
    tour.kill_everywhere(Apply);
    tour.world.declare(|it| it.workspace(ODD).state = State::Absent);
    tour.kill_everywhere(Destroy);
    tour.kill_everywhere(Undo);
    tour.kill_everywhere(Unarchive(ODD));

    // Neither its archive nor its create comes back.
    tour.world.declare(|it| it.workspace(ODD).state = State::UntilDone);
    tour.world.run(Apply);
    tour.world.change(RemoveWorktree(ODD));
    tour.world.run(Apply);
}

/// Of two that fail together, one lands and one is sent back.
fn queue(tour: &mut Tour) {
    tour.world.declare(|it| {
        (it.check, it.land) = (Some("judge"), Some(BUILT_IN[0]));
        (it.scheduler, it.unattended) = (Some("cron"), ["check", "land"].into());
        (it.workspace(API).state, it.workspace(UI).state) = (State::Active, State::UntilDone);
    });
    tour.world.run(Apply);
    tour.world.check_the_reports();
    tour.world.change(FinishWith(API, "left"));
    tour.world.change(FinishWith(UI, "right"));
    let trial = tour.world.rehearse(Supervise).unwrap();
    tour.world.survive(&trial, &Fault::Refused("push"));
    tour.kill_each_step(&trial, |step| step.starts_with("queue:"));
    tour.world.check_the_reports();
}

fn store(tour: &mut Tour) {
    tour.world.change(Journal);
    tour.world.declare(|it| it.retention = Some(true));
    tour.kill_in(Apply, &["Migrate"]);
    tour.kill_in(Destroy, &["Reap"]);
    tour.world.declare(|it| _ = it.workspace(API));
    tour.world.run(Apply);
    tour.world.change(OldMail);
    tour.kill_in(Apply, &["Prune"]);
    tour.kill_in(RestoreMonth, &["RestoreBodies"]);
    tour.world.change(OversizeArchive);
    tour.kill_in(Destroy, &["Evict"]);
    tour.world.change(LoseSummary);
    tour.kill_in(Apply, &["RefreshSummary"]);
    tour.kill_everywhere(Send(API));
    tour.world.change(Commit(API));
    tour.world.rig.commit(&tour.world.rig.repo, "NEWS.md", "main has moved\n");
    let trial = tour.world.rehearse(MergeLocally(API)).unwrap();
    tour.world.survive(&trial, &Fault::KillInScriptAndRepeat);
    tour.kill_each_step(&trial, |step| step.starts_with("merge:"));
    tour.world.change(LoseRow(API));
    tour.kill_in(Apply, &["Repair"]);
    tour.world.declare(|it| it.workspace(API).state = State::Absent);
    tour.world.run(Destroy);
    tour.world.change(AgeTrash);
    tour.kill_in(Destroy, &["EmptyTrash"]);
}

fn settings(tour: &mut Tour) {
    tour.world.declare(|it| {
        (it.hooks, it.manages_anti_hall, it.scheduler) = (true, true, Some("launchd"));
        it.unattended = DUTIES.into();
    });
    tour.kill_in(Apply, &["SetHooks", "Configure", "Unit"]);
    tour.tried.clear();
    tour.world.declare(|it| (it.hooks, it.scheduler) = (false, Some("cron")));
    tour.kill_in(Apply, &["SetHooks", "Unit"]);

    // An agent writes into a worktree that was never checked out.
    tour.world.declare(|it| (it.workspace(API).title, it.workspace(UI).after_api) = (None, true));
    let trial = tour.world.rehearse(Apply).unwrap();
    tour.world.abandon(&trial, &Fault::KillAt("create:added".into()));
    tour.world.change(Untracked(API));
    tour.kill(Apply, |step| step.starts_with("trash:"));

    tour.world.change(Commit(API));
    tour.world.change(Merge(API));
    tour.kill(Supervise, |step| step.starts_with("create:") || step.starts_with("sweep:"));
}

fn app(tour: &mut Tour) {
    tour.world.declare(|it| it.workspace(API).title = Some(1));
    tour.kill_in(Apply, &["Create"]);
    tour.world.change(Enqueue(API));
    tour.kill_everywhere(Pull(API));
    tour.world.run(Archive(API));
    tour.world.change(ToggleInApp(API));
    tour.kill(Apply, |step| step.starts_with("a") && step.ends_with(" in Align"));
    tour.world.change(Ignored(API));
    tour.world.declare(|it| it.workspace(API).state = State::Absent);
    tour.kill(Destroy, |step| {
        ["archive:stored", "archive:provided", "delete:", "trash:"]
            .iter()
            .any(|it| step.starts_with(it))
    });
}

#[test]
fn every_other_fault_is_survived() {
    use Database::*;
    use Fault::*;
    let tally = Tally::default();
    let shared =
        [FullDisk { free_kib: 40 }, FullDisk { free_kib: 140 }, ReadOnlyHome, BusyAgents(20)];
    let own = [
        Locked(Store),
        Locked(State),
        Corrupt(Store),
        Corrupt(State),
        ClockJump { hours: 9600, after_readings: 0 },
        ClockJump { hours: -9600, after_readings: 20 },
        RacingApplies(10),
        Refused("fetch"),
    ];
    let apps = [Locked(App), Corrupt(App), HungApp("slow-listing"), LyingApp("no-effect")];
    for (provider, faults) in [(Provider::Git, &own[..]), (Provider::DevSwarm("2.5.7"), &apps)] {
        let mut world = World::new("The tour of the faults".into(), provider, &tally);
        world.declare(|it| (it.setup, it.workspace(API).title) = (true, Some(1)));
        world.run(Apply);
        [Ignored(API), Finish(API), Merge(API)].into_iter().for_each(|change| world.change(change));
        world.declare(|it| it.workspace(UI).title = Some(2));
        (0..LOOKS.len()).for_each(|which| world.look(which));
        let trial = world.rehearse(Apply).unwrap();
        for fault in faults.iter().chain(&shared) {
            if world.can_have(fault, &trial) {
                world.survive(&trial, fault);
            }
        }
    }
}

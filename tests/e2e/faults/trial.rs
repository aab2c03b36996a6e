//! A command is first run with no fault. The world is then put back for each fault, and the same
//! command must bring it to the same end.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::fault::{Database, Fault};
use super::sight::Sight;
use super::tally::{LEFT_TO_A_PERSON, STEPS};
use super::verbs::{Call, Results, Verb};
use super::world::{Saved, World};

/// A check, a land, an archive, the create that waited, and some to spare.
const MOST_ROUNDS: usize = 8;

pub struct Trial {
    pub call: Call,
    /// The crash points that it passed.
    pub steps: BTreeSet<String>,
    pub took: Duration,
    pub databases: Vec<Database>,
    saved: Saved,
    before: Sight,
    /// What its first run did, and where the last left things.
    code: Option<i32>,
    done: BTreeSet<String>,
    outcome: BTreeSet<String>,
}

impl World<'_> {
    pub fn run(&mut self, verb: Verb) {
        self.rehearse(verb);
    }

    pub fn rehearse(&mut self, verb: Verb) -> Option<Trial> {
        self.step(format!("{verb:?}"));
        self.memory.confirmed.clear();
        let call = self.call(verb)?;
        self.approve(verb);
        let saved = self.save();
        let before = self.sight();
        let databases = self.databases();
        let started = Instant::now();
        let log = format!("HIVEFORM_STEP_LOG={}", self.aside("steps").display());
        let run = self.under(&call, &["env", &log]);
        let took = started.elapsed();
        self.check_run(&call, &run);
        let results = Results::of(&run);
        let done = results.as_ref().map(|it| it.done.clone()).unwrap_or_default();
        if results.is_some() {
            self.converge(verb, done.clone()).expect("promise 6: an action fails for ever");
        }
        self.check_course(verb, &before);
        let steps = self.take_lines("steps").into_iter().collect();
        let outcome = self.outcome();
        Some(Trial { call, steps, took, databases, saved, before, code: run.code, done, outcome })
    }

    /// The fault strikes, and nobody runs the command again.
    pub fn abandon(&mut self, trial: &Trial, fault: &Fault) {
        self.step(format!("  {fault:?}, and left so"));
        self.suffer(trial, fault);
        self.memory.is_unfinished = true;
    }

    pub fn survive(&mut self, trial: &Trial, fault: &Fault) {
        self.step(format!("  {fault:?}"));
        let verb = trial.call.verb;
        let was_killed = self.suffer(trial, fault);
        // A saved plan that has run to its end is used up.
        let is_saved = matches!(verb, Verb::Destroy | Verb::UndoDestroying);
        let again =
            if is_saved && !was_killed { self.call(verb) } else { Some(trial.call.clone()) };
        let mut done = BTreeSet::new();
        if let Some(call) = again {
            let run = self.under(&call, &[]);
            self.check_run(&call, &run);
            done = Results::of(&run).unwrap_or_default().done;
            // No plan shows what becomes of a spawn, so its own answer has the finding.
            let says = |words| self.transcript.contains(words);
            let is_untitled = says(r#""partial":true"#) && says(r#""titled":false"#);
            let is_half = run.stdout.contains(r#""code":"half_created""#);
            if fault.hurts_others() && (is_half || is_untitled) && !verb.converges() {
                let what = if is_half { "half_created" } else { "an untitled spawn" };
                self.tally.count(LEFT_TO_A_PERSON, &format!("{what} after {}", fault.kind()));
                return self.put_back(&trial.saved);
            }
        }
        if !fault.moves_the_goal() && !fault.hurts_others() {
            done.extend(trial.done.iter().cloned());
        }
        if let Err(failure) = self.converge(verb, done) {
            assert!(
                fault.hurts_others() && failure.contains(": git: "),
                "promise 6: for ever {failure}"
            );
            self.tally.count(LEFT_TO_A_PERSON, &format!("git refuses after {}", fault.kind()));
            return self.put_back(&trial.saved);
        }
        self.check_course(verb, &trial.before);
        if !fault.moves_the_goal() {
            self.check_same_end(verb, &trial.outcome, fault);
        }
    }

    /// Says whether the command was killed.
    fn suffer(&mut self, trial: &Trial, fault: &Fault) -> bool {
        self.put_back(&trial.saved);
        let run = self.inflict(trial, fault);
        let was_killed = run.code.is_none();
        match fault {
            _ if !fault.is_a_kill() => self.tally.count("faults", &fault.kind()),
            _ if !was_killed => self.tally.count("runs", "kills that came too late"),
            _ => {
                self.tally.count("kills", &fault.kind());
                self.tally.count("kills by command", &trial.call.verb.kind());
            }
        }
        if !fault.is_a_kill() && run.code != trial.code {
            self.tally.count("faults that changed the exit code", &fault.kind());
        }
        if let (Fault::KillAt(step), true) = (fault, was_killed) {
            self.tally.count(STEPS, step);
        }
        self.check_struck_run(&trial.call, &run, fault, &trial.before);
        was_killed
    }

    /// Repeats the command until it has nothing to do, or gives the failure that it keeps having.
    /// What is `done` must not be due again.
    fn converge(&mut self, verb: Verb, mut done: BTreeSet<String>) -> Result<(), String> {
        let mut last = Results::default();
        for _ in 0..MOST_ROUNDS {
            let Some(call) = verb.converges().then(|| self.call(verb)).flatten() else {
                return Ok(());
            };
            let run = self.under(&call, &[]);
            self.check_run(&call, &run);
            let Some(results) = Results::of(&run) else { return Ok(()) };
            // Reaped mail counts as read, so there may be more to prune.
            if self.memory.confirmed.iter().any(|id| id.ends_with(":reap")) {
                done.retain(|id| !id.starts_with("retention:"));
            }
            // An agent that ends with its task not done is started again.
            for id in results.done.iter().filter(|id| !id.starts_with("agent.")) {
                assert!(done.insert(id.clone()), "promise 6: {id} was left undone, or came back");
            }
            if (&results.done, &results.fell_short) == (&last.done, &last.fell_short)
                && !last.fell_short.is_empty()
            {
                return Err(last.fell_short.remove(0));
            }
            last = results;
        }
        panic!("promise 6: it still acts after {MOST_ROUNDS} more runs");
    }
}

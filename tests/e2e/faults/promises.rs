//! The checks of the first ten promises. Each failure names its promise.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;

use jiff::Timestamp;
use serde_json::Value;

use super::changes::OVERSIZE_MONTH;
use super::fault::Fault;
use super::manifest::{BRANCHES, Branch, prompt};
use super::night::check_tells_no_token;
use super::sight::{Seen, Sight, Standing, files, rows};
use super::tally::LEFT_TO_A_PERSON;
use super::verbs::{Call, Results, Verb};
use super::world::{OTHERS_FILES, World};
use crate::rig::Run;

/// The last three would change something, with approval.
pub const LOOKS: [&str; 12] = [
    "hiveform plan",
    "hiveform drift",
    "hiveform drift --format html",
    "hiveform validate",
    "hiveform explain api",
    "hiveform graph",
    "hiveform doctor",
    "hiveform roster",
    "hiveform history",
    "hiveform apply",
    "hiveform undo",
    "env HIVEFORM_AUTOMATION=1 hiveform apply --confirm",
];
const QUESTIONS: [&str; 5] =
    ["--version", "health", "workspace --help", "workspace list all", "workspace message-count"];

impl World<'_> {
    /// Promises 1 and 2.
    pub fn look(&mut self, which: usize) {
        let line = LOOKS[which % LOOKS.len()];
        self.transcript += &format!("promises 1 and 2: {line}\n");
        let rig = &self.rig;
        let calls = || self.app.iter().flat_map(|app| app.take_commands());
        calls().for_each(drop);
        let mut look = self.command_with_token("env", &rig.repo);
        // Without colour, every escape would be stripped on the way out.
        look.env("CLICOLOR_FORCE", "1").args(line.split(' '));
        rig.assert_writes_nothing(|| check_output(&rig.run(&mut look)));
        for call in calls() {
            assert!(QUESTIONS.contains(&&*call), "promise 1: `{line}` called hivecontrol {call}");
        }
    }

    /// Promise 3, while a database is damaged.
    pub fn check_the_plan_knows_nothing(&self) {
        let plan = self.rig.outline();
        let is_unknown = plan.iter().any(|line| line.ends_with(" unknown unreadable"));
        let acts = plan.iter().any(|line| line.starts_with("workspace.") && !line.contains(' '));
        assert!(is_unknown && !acts, "promise 3: the plan is {plan:#?}");
    }

    pub fn check_struck_run(&mut self, call: &Call, run: &Run, fault: &Fault, before: &Sight) {
        self.take_note(call, run);
        let sight = self.check_nothing_is_lost();
        // With others at work, what was true when it was said may be so no longer.
        if !matches!(fault, Fault::RacingApplies(_) | Fault::BusyAgents(_)) {
            self.check_claims(call, run, &sight);
        }
        if let Fault::ClockJump { hours, after_readings: 0 } = fault
            && let Ok(answer) = serde_json::from_str::<Value>(&run.stdout)
            && let Some(time) = answer["created_at"].as_str()
        {
            let jump = time.parse::<Timestamp>().unwrap().duration_since(Timestamp::now());
            assert_eq!((jump.as_secs_f32() / 3600.0).round() as i32, *hours, "the clock stood");
        }
        if let Fault::Locked(_) | Fault::Corrupt(_) = fault {
            for (branch, now) in &sight.workspaces {
                let then = &before.workspaces[branch];
                let stands = (now.has_worktree, &now.in_app) == (then.has_worktree, &then.in_app);
                assert!(stands, "promise 3: {branch} went from {then:?} to {now:?}");
            }
        }
    }

    pub fn check_run(&mut self, call: &Call, run: &Run) {
        assert!(run.code.is_some(), "promise 6: it died with no fault");
        self.take_note(call, run);
        let sight = self.check_nothing_is_lost();
        self.check_claims(call, run, &sight);
    }

    /// Remembers what a run sent, delivered and launched. Promises 6 and 9.
    fn take_note(&mut self, call: &Call, run: &Run) {
        check_output(run);
        self.check_the_notes(call);
        // `done` can set its gate and say that it could not send its notice.
        let is_unsent = run.stdout.contains("\"messageError\"");
        if let (Some(text), Some(0), false) = (&call.text, run.code, is_unsent) {
            self.memory.was_sent(text, if let Verb::Send(_) = call.verb { 2 } else { 1 });
        }
        if let Verb::Read(_) = call.verb {
            let is_shown =
                |name: &str| run.stdout.contains(Value::from(name).to_string().trim_matches('"'));
            self.learn_pulled(&self.sight());
            for (text, letter) in &mut self.memory.mail {
                letter.is_read |= name_of(text).is_some_and(is_shown);
            }
        }
        for line in self.take_lines("agents") {
            let is_its = |branch: &Branch| line == format!("{branch} claude {}", prompt(branch));
            let Some(branch) = BRANCHES.into_iter().find(is_its) else {
                panic!("promise 6 or 9: an agent started without its setup or prompt: {line:?}");
            };
            let launches = self.memory.launches.entry(branch).or_default();
            *launches += 1;
            assert_eq!(*launches, 1, "promise 6: the agent of {branch} was launched again");
        }
    }

    /// Queued mail that has reached the store is mail like any other.
    fn learn_pulled(&mut self, sight: &Sight) {
        for body in sight.messages.iter().flatten().filter_map(|it| it.body.as_ref()) {
            if self.memory.queued.remove(body).is_some() {
                self.memory.was_sent(body, 1);
            }
        }
    }

    /// Promises 5, 9, 10 and 15, which hold at every moment.
    pub fn check_nothing_is_lost(&mut self) -> Sight {
        let sight = self.sight();
        self.memory.launches.retain(|branch, _| sight.workspaces[branch].has_worktree);
        self.learn_pulled(&sight);
        self.check_work();
        self.check_nothing_landed_twice();
        self.check_mail(&sight);
        self.check_no_file_has_a_token();
        let rig = &self.rig;
        let store = self.store();
        for (file, _) in OTHERS_FILES {
            let text = fs::read_to_string(rig.home.join(file)).unwrap_or_default();
            assert!(text.contains("theirs"), "promise 4 or 10: {file} has lost what was there");
        }
        let shared = ["workspaces", "archived", "summaries", "recovery-intent", "heartbeats"];
        for path in shared.iter().flat_map(|folder| files(&self.mesh_file(folder), ".json")) {
            let parsed = serde_json::from_slice::<Value>(&fs::read(&path).unwrap());
            assert!(parsed.is_ok(), "promise 10: anti-hall cannot read {}", path.display());
        }
        let health =
            "SELECT quick_check || user_version FROM pragma_quick_check, pragma_user_version";
        if sight.messages.is_some() {
            let health = rows(&store, health, |row| row.get::<_, String>(0));
            assert_eq!(health.unwrap(), ["ok0"], "promise 10: anti-hall cannot use the store");
        }
        sight
    }

    fn check_work(&self) {
        let mut list = self.rig.command("git", &self.rig.repo);
        list.arg("rev-list").args(&self.memory.commits).args(["--not", "--branches"]);
        let lost = self.rig.run(&mut list);
        assert!(lost.code == Some(0) && lost.stdout.is_empty(), "promise 5: on no branch: {lost}");
        let all = Vec::from_iter(files(&self.rig.root, ""));
        for name in self.memory.files.keys() {
            let mut copies = all.iter().filter(|path| path.ends_with(name));
            let is_kept = copies.any(|path| fs::read(path).unwrap() == name.as_bytes());
            assert!(is_kept, "promise 5: {name} is in no worktree and not in the trash");
        }
        assert!(!all.iter().any(|it| it.ends_with("pwned")), "promise 9: text ran as a command");
    }

    /// The squash script pushes an empty commit if the work is there already. What the `commit`
    /// check makes is empty from the start.
    fn check_nothing_landed_twice(&mut self) {
        let log = ["log", "--format=%T %s", "--first-parent", "main"];
        let log = self.rig.git(&self.rig.root.join("origin.git"), &log);
        let commits = log.lines().filter_map(|line| line.split_once(' '));
        let pairs = commits.clone().zip(commits.skip(1));
        let repeats = pairs.filter(|(new, old)| new.0 == old.0 && new.1 != "Format").count();
        assert!(repeats <= self.memory.own_merges, "promise 12: work has landed twice");
    }

    fn check_mail(&mut self, sight: &Sight) {
        let Some(messages) = &sight.messages else {
            assert_eq!(self.memory.message_rows, 0, "promise 5: the store cannot be read");
            return;
        };
        assert!(messages.len() >= self.memory.message_rows, "promise 5: message rows are gone");
        self.memory.message_rows = messages.len();
        let archived = LazyCell::new(|| {
            let months = files(&self.mesh_file("archive"), ".gz");
            let months = months.filter(|month| *month != self.mesh_file(OVERSIZE_MONTH));
            self.rig.run(self.rig.command("gzip", &self.rig.root).arg("-dc").args(months)).stdout
        });
        let reaped = files(&self.mesh_file("reaped"), ".ndjson");
        let reaped: String = reaped.map(|path| fs::read_to_string(path).unwrap()).collect();
        let prompted = fs::read_to_string(self.rig.home.join("prompted")).unwrap_or_default();
        for (text, letter) in &self.memory.mail {
            let is_in = |lines: &str| lines.contains(&Value::from(&**text).to_string()[1..]);
            let copies =
                messages.iter().filter(|it| it.body.as_ref().is_some_and(|it| it.ends_with(text)));
            let copies = Vec::from_iter(copies);
            let shown = &text[..20];
            assert!(copies.len() <= letter.most_copies, "promise 6: {shown} came again");
            assert!(!copies.is_empty() || is_in(&archived), "promise 5 or 9: {shown} is lost");
            let waits = copies.iter().any(|copy| !copy.is_read);
            let is_read = letter.is_read || name_of(text).is_some_and(|it| prompted.contains(it));
            assert!(is_read || waits || is_in(&reaped), "promise 5: nobody read {shown}");
        }
    }

    /// Promise 7: what a run says that it did is so.
    fn check_claims(&self, call: &Call, run: &Run, sight: &Sight) {
        let results = Results::of(run).unwrap_or_default();
        let is_whole = results.fell_short.is_empty() || call.verb == Verb::Supervise;
        assert!(is_whole || run.code != Some(0), "promise 7: it fell short, and exited with 0");
        let mut claims = results.done;
        match call.verb {
            _ if run.code != Some(0) => {}
            Verb::Spawn(branch) => _ = claims.insert(format!("workspace.{branch}:create")),
            Verb::Archive(branch) => _ = claims.insert(format!("workspace.{branch}:archive")),
            Verb::Unarchive(branch) => _ = claims.insert(format!("workspace.{branch}:restore")),
            Verb::MergeLocally(_) if run.stdout.contains(r#""queued":true"#) => {}
            Verb::MergeLocally(branch) => {
                let held = ["merge-base", "--is-ancestor", branch, "main"];
                self.rig.git(&self.rig.repo, &held);
                let status = self.rig.git(&self.rig.repo, &["status"]);
                assert!(!status.contains("merging"), "promise 7: the merge is half done: {status}");
            }
            Verb::Pull(branch)
                if sight.workspaces[branch].in_app.as_ref().is_some_and(|it| it.0) =>
            {
                let left = self.memory.queued.iter().find(|(_, to)| **to == branch);
                assert_eq!(left, None, "promise 5: a pull has not brought this");
            }
            _ => {}
        }
        let is_only_handed_over = |branch| {
            let note = results.notes.get(&format!("workspace.{branch}:land"));
            note.is_some_and(|it| it.contains("its merge has not arrived yet"))
        };
        for (branch, Seen { has_worktree, standing, in_app, .. }) in &sight.workspaces {
            let did = |op| claims.contains(&format!("workspace.{branch}:{op}"));
            let is_open_in_app = in_app.as_ref().map(|(is_open, _)| *is_open);
            let holds = match () {
                () if did("delete") => !has_worktree && in_app.is_none(),
                () if did("archive") => *standing != Standing::Open && is_open_in_app != Some(true),
                () if did("create") => {
                    *standing == Standing::Open
                        && self.worktree(branch).join("README.md").exists()
                        && is_open_in_app == self.app.as_ref().map(|_| true)
                }
                () if did("restore") => *has_worktree,
                () if did("land") => self.has_landed(branch) || is_only_handed_over(branch),
                () => true,
            };
            assert!(
                holds,
                "promise 7: it claims {claims:?}, but {branch} is {:?}",
                sight.workspaces[branch]
            );
        }
        let duty = |id: &String| match id.starts_with("agent.") {
            true => "agents".into(),
            false => id.rsplit_once(':').unwrap().1.replace("prune", "retention"),
        };
        let beyond = claims.iter().map(duty).find(|duty| !self.memory.duties.contains(&**duty));
        assert!(
            call.verb != Verb::Supervise || beyond.is_none(),
            "promise 2: the timer did {beyond:?}"
        );
    }

    fn has_landed(&self, branch: Branch) -> bool {
        let own = self.rig.git(&self.rig.repo, &["ls-tree", "--name-only", &self.tip(branch)]);
        let landed = self.landed();
        own.lines().all(|file| landed.contains(file))
    }

    /// Promise 6: after the fault, things stand as they would have with none. If it may have hurt
    /// another program, a finding that says so will do, or a failure in the timer's report.
    pub fn check_same_end(&self, verb: Verb, expected: &BTreeSet<String>, fault: &Fault) {
        let mut outcome = self.outcome();
        if self.app.is_some() && fault.hurts_others() {
            // Copying is the app's own step, and hiveform is not told if that fails.
            outcome.extend(expected.iter().filter(|line| line.ends_with(" has .env")).cloned());
        }
        let missing = expected - &outcome;
        let extra = &outcome - expected;
        let is_reported = |line: &&String| {
            let address = line.trim_start_matches("plan: ").rsplit_once(':').unwrap_or_default().0;
            let is_timers_failure = verb == Verb::Supervise
                && self.rig.swept_items().contains(&format!("{address}:unattended_failed"));
            is_timers_failure || line.contains(" blocked ") || line.contains(" unhealthy ")
        };
        // The queue tries its own push again, but a user's `land` command that failed is not repeated.
        let has_failed_command = |finding: &str| {
            matches!(fault, Fault::Refused(_))
                && (finding.ends_with(" land_failed") || self.transcript.contains("`land` failed"))
        };
        match extra.iter().filter(|line| line.starts_with("plan: ")).find(is_reported) {
            Some(finding) if fault.hurts_others() || has_failed_command(finding) => {
                let code = finding.rsplit([' ', ':']).next().unwrap();
                self.tally.count(LEFT_TO_A_PERSON, &format!("{code} after {}", fault.kind()))
            }
            _ => assert!(
                outcome == *expected,
                "promise 6: it ends with {extra:#?}, not {missing:#?}"
            ),
        }
    }
}

fn check_output(run: &Run) {
    check_tells_no_token(run);
    let said = format!("{}{}", run.stdout, run.stderr);
    let is_driven = ["\x1b]", "\x07", "\x1b[2J"].iter().any(|escape| said.contains(escape));
    assert!(!is_driven, "promise 9: text drives the terminal: {said:?}");
    assert!(run.code != Some(101), "it panicked: {said}");
}

/// The part of a message that tells it from the others.
fn name_of(text: &str) -> Option<&str> {
    text.rsplit_once(" $(touch pwned)").map(|it| it.0)
}

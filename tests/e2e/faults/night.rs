//! The checks of promises 11 to 15 and 21, on which an unattended night rests. Each failure names its promise.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fault::CAN_SET_CLOCK;
use super::manifest::{API, BRANCHES, Branch, State};
use super::sight::{Sight, Standing};
use super::verbs::Call;
use super::world::World;
use crate::rig::Run;

/// One is in the remote's URL, and the other in the environment.
pub const TOKENS: [&str; 2] = ["leaked-from-the-url", "leaked-from-the-environment"];
/// By then every grace and every pause is over, so no answer turns on the moment of asking.
const TOMORROW: [&str; 6] =
    ["NO_FAKE_STAT=1", "faketime", "-m", "--exclude-monotonic", "-f", "+1d"];

impl World<'_> {
    /// Promises 11, 13 and 21, while nothing runs.
    pub fn check_the_reports(&self) {
        if !*CAN_SET_CLOCK {
            return;
        }
        let ask = |words: &str| {
            let mut command = self.command_with_token("env", &self.rig.repo);
            let run = self.rig.run(command.args(TOMORROW).arg("hiveform").args(words.split(' ')));
            check_tells_no_token(&run);
            run
        };
        let [plan, status, roster, drift] =
            ["plan --json", "status --json --all", "roster --json", "drift --format json"]
                .map(|words| ask(words).json());
        let needs_nobody = entries(&drift["items"]).all(|item| item["kind"] == "change");
        assert!(
            needs_nobody || !ask("status").stdout.contains("Nothing needs you"),
            "promise 21: nothing is said to need a person, despite {:#}",
            drift["items"]
        );
        let sight = self.sight();
        for branch in BRANCHES {
            check_one_truth(branch, &plan, &status, &roster, &drift);
            // With a policy to record, the timer goes by another one than the manifest's.
            if self.manifest.duties().any(|duty| duty == "land") && is_recorded(&plan) {
                let is_stalled = self.manifest.state(branch) == Some(State::UntilDone)
                    && self.is_unfinished(branch, &sight)
                    && !self.is_seen_to(branch, &drift);
                assert!(
                    !is_stalled,
                    "promise 13: {branch} stalls unreported: {plan:#}\n{status:#}"
                );
            }
        }
    }

    fn is_unfinished(&self, branch: Branch, sight: &Sight) -> bool {
        let seen = &sight.workspaces[branch];
        let is_to_come =
            self.manifest.workspaces.contains_key(branch) && self.tip(branch).is_empty();
        let has_landed =
            self.memory.last_work.get(branch).is_some_and(|it| self.landed().contains(it));
        // A person's archive in the app counts before the mesh has followed it.
        let is_open = seen.standing == Standing::Open
            && seen.in_app.as_ref().is_none_or(|(is_open, _)| *is_open);
        (is_open || is_to_come) && !has_landed
    }

    /// No agent outlives a step, so nobody is at work: it is drift, or waits for what is.
    fn is_seen_to(&self, branch: Branch, drift: &Value) -> bool {
        let mut own = about(branch, &drift["items"]);
        let is_after_api = self.manifest.workspaces.get(branch).is_some_and(|it| it.after_api);
        let waits = row(branch, &drift["workspaces"])["waiting"].as_str().unwrap_or_default();
        let base_fails =
            entries(&drift["items"]).any(|item| item["id"] == "base.main:base_failing");
        own.any(|item| item["hint"] != "")
            || base_fails && waits.contains("pass")
            || is_after_api && waits.contains(API) && self.is_seen_to(API, drift)
    }

    /// Promises 12 and 14, from what the checks, the remote and the agents have noted.
    pub fn check_the_notes(&mut self, call: &Call) {
        for line in self.take_lines("notes") {
            match Vec::from_iter(line.split(' '))[..] {
                ["passed", check, tree] => {
                    _ = self.memory.passed.insert([check, tree].map(Into::into))
                }
                ["forced"] => panic!("promise 12: a push was no fast-forward"),
                ["pushed", tree, by] => {
                    // The timer goes by whichever policy was recorded last.
                    let checks = match by {
                        "timer" => self.memory.checks.clone(),
                        _ => [self.manifest.check].into(),
                    };
                    let passed =
                        |check| self.memory.passed.contains(&[check, tree].map(Into::into));
                    let is_green = checks.iter().any(|check| check.is_none_or(passed));
                    assert!(
                        is_green,
                        "promise 12: {:?} pushed {tree} before {checks:?} passed on it",
                        call.verb
                    );
                    self.tally.count("runs", "pushes of the queue");
                }
                ["agent", "alone"] => self.tally.count("runs", "agents"),
                ["agent", "beside", branch] => {
                    panic!("promise 14: {branch} had two agents at once")
                }
                _ => panic!("nothing notes {line:?}"),
            }
        }
    }

    /// Promise 15. Mail, units, state and reports are all files of the rig.
    pub fn check_no_file_has_a_token(&self) {
        let mut grep = self.rig.command("grep", &self.rig.root);
        grep.args(["-rlFs", "-D", "skip", &TOKENS.join("\n"), "."]);
        let holders = self.rig.run(&mut grep).stdout;
        assert_eq!(holders, "./shop/.git/config\n", "promise 15: only git may hold a token");
    }
}

/// Promise 15.
pub fn check_tells_no_token(run: &Run) {
    let tells = |token| run.stdout.contains(token) || run.stderr.contains(token);
    assert!(!TOKENS.into_iter().any(tells), "promise 15: it has printed a token: {run}");
}

/// Promise 11.
fn check_one_truth(branch: Branch, plan: &Value, status: &Value, roster: &Value, drift: &Value) {
    let shown = row(branch, &status["workspaces"]);
    let listed = row(branch, &roster["workspaces"]);
    let actions = Vec::from_iter(about(branch, &plan["actions"]).map(|it| text(&it["id"])));
    let findings = Vec::from_iter(about(branch, &plan["findings"]));
    let agree = |holds: bool, on_what: &str| {
        assert!(
            holds,
            "promise 11: they disagree on {on_what}\nplan: {actions:?} {findings:#?}\nstatus: {shown:#}\nroster: {listed:#}\ndrift: {:#}",
            drift["items"]
        )
    };

    let id = |it: &&Value| format!("{}:{}", text(&it["address"]), text(&it["code"]));
    let due = findings.iter().filter(|it| it["kind"] != "waiting").map(id).chain(actions.clone());
    let due = BTreeSet::from_iter(due);
    // Only the timer knows that it has tried and failed.
    let items = about(branch, &drift["items"]).filter(|it| it["code"] != "unattended_failed");
    agree(due == items.map(|it| text(&it["id"])).collect(), "what is drift");

    let needs = findings.iter().filter(|it| it["kind"] != "waiting" && it["kind"] != "unmanaged");
    let needs = Vec::from_iter(needs.map(|it| &it["code"]));
    let need = &shown["needs_you"]["code"];
    agree(needs.contains(&need) || needs.is_empty() && need.is_null(), "what needs a person");
    let lands = actions.iter().any(|id| id.ends_with(":land"));
    agree(lands != shown["place"].is_null(), "whether it is in the queue");

    let stage = text(&shown["stage"]);
    let is_open = row(branch, &drift["workspaces"])["status"] == "open";
    let is_under_way = ["working", "review", "landing"].contains(&&*stage);
    agree(is_open == is_under_way || stage == "landed", "whether it is open");
    // The roster lists what is registered, and the plan says where that is to be mended.
    let is_repair =
        |it: &Value| text(&it["address"]).starts_with("mesh.") || it["address"] == "app";
    let is_out_of_step = !due.is_empty() || entries(&plan["actions"]).any(is_repair);
    let is_listed = !listed.is_null() && listed["appArchived"] != true;
    agree(is_open == is_listed || is_out_of_step, "whether it is on the roster");
    if is_under_way && listed["source"] == "store" && is_recorded(plan) {
        let hints = |hint: &str| entries(&listed["hints"]).any(|it| it == hint);
        agree(hints("done") == (stage != "working"), "whether it is done");
        let check = &shown["checks"]["tested"];
        agree(hints("check-failed") == (check == "failed"), "whether its check failed");
        agree(
            (listed["gates"]["tested"] == true) == (check == "passed") || check.is_null(),
            "whether its check passed",
        );
    }
}

fn is_recorded(plan: &Value) -> bool {
    entries(&plan["actions"])
        .all(|action| action["address"] != "policy" && action["address"] != "tasks")
}

fn entries(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().expect("a report has changed its format").iter()
}

fn about(branch: Branch, list: &Value) -> impl Iterator<Item = &Value> {
    let addresses = ["workspace", "agent"].map(|kind| format!("{kind}.{branch}"));
    entries(list).filter(move |it| addresses.contains(&text(&it["address"])))
}

fn row(branch: Branch, list: &Value) -> &Value {
    entries(list).find(|it| it["branch"] == branch).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

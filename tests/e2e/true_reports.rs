//! Promise 21: `status` says "Nothing needs you" only where no drift would last.

use std::fs;

use rustix::process::Signal;

use crate::rig::sweep::{backdate, item_ids};
use crate::rig::{Crew, Rig, read, wait_until, write};

const ALL_CLEAR: &str = "Nothing needs you";
const OVERDUE: &str = "unit.supervisor:sweep_overdue";

/// A supervisor that no scheduler runs, and workspaces that are ready for it.
fn supervised(rules: &str, branches: &[&str]) -> Crew {
    let crew = Crew(Rig::new());
    crew.program("check", "[ ! -e ~/slow ] || { touch ~/began; sleep 600; }");
    crew.program("tell", "echo \"$1\" >> ~/told");
    let tables = String::from_iter(branches.iter().map(|it| format!("[workspaces.{it}]\n")));
    crew.manifest(&format!(
        "gates = {{ land = 'squash', required = ['done', 'tests'], checks.tests = ['check'] }}
         units.scheduler = 'none'
         units.supervisor.unattended = ['create', 'check', 'land', 'archive']
         units.supervisor.notify = ['tell', '{{summary}}']\n{rules}\n{tables}"
    ));
    crew.apply();
    for branch in branches {
        crew.commit(&crew.worktree(branch), branch, "work\n");
        crew.hiveform_in(&crew.worktree(branch), &["done"]).exits(0);
    }
    crew
}

#[track_caller]
fn assert_needs_you(rig: &Rig, cause: &str) {
    let text = rig.hiveform(&["status"]).exits(0).stdout;
    let unwrapped = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(text.starts_with("! ") && unwrapped.contains(cause), "no {cause:?} in\n{text}");
    assert!(!text.contains(ALL_CLEAR), "{text}");
}

fn ten_hours_pass(rig: &Rig) {
    for name in ["swept", "policy.json"] {
        backdate(&rig.project_state().join(name), 600);
    }
}

fn is_overdue(rig: &Rig) -> [bool; 2] {
    [&[][..], &["--last"]]
        .map(|flags| item_ids(&rig.drift(flags)["items"]).contains(&OVERDUE.into()))
}

#[test]
fn a_remote_that_refuses_or_is_gone_needs_you_until_it_is_mended() {
    let crew = supervised("", &["a"]);
    let origin = crew.root.join("origin.git");
    crew.hiveform(&["status"]).says(ALL_CLEAR);

    crew.program("refuse", "echo 'pushes are frozen' >&2; exit 1");
    fs::rename(crew.root.join("bin/refuse"), origin.join("hooks/pre-receive")).unwrap();
    crew.sweep();
    assert_needs_you(&crew, "pushes are frozen");

    fs::remove_file(origin.join("hooks/pre-receive")).unwrap();
    fs::rename(&origin, crew.root.join("away.git")).unwrap();
    crew.sweep();
    assert_needs_you(&crew, "fetch failed");

    fs::rename(crew.root.join("away.git"), &origin).unwrap();
    crew.sweep();
    assert_eq!(crew.landed(), ["a"]);
    crew.hiveform(&["status"]).says(ALL_CLEAR);

    ten_hours_pass(&crew);
    assert_eq!(is_overdue(&crew), [false; 2], "no task waits for the supervisor");
}

#[test]
fn a_sweep_that_cannot_write_its_report_needs_you() {
    let crew = supervised("", &["a"]);
    let no_room = "trap '' XFSZ; ulimit -f 0; exec \"$@\"";
    crew.run(&mut crew.hiveform_within(no_room, &["supervise"])).exits(1);
    assert_needs_you(&crew, "the last sweep left no report");
    crew.hiveform(&["drift"]).exits(2).says("the last sweep left no report");

    crew.sweep();
    crew.hiveform(&["status"]).says(ALL_CLEAR);
}

#[test]
fn a_full_disk_needs_you_before_any_sweep_has_met_it() {
    let crew = supervised("", &["a"]);
    let mut in_namespace = crew.command("unshare", &crew.repo);
    let script = r#"cp -a "$0" ~/copy; mount -t tmpfs -o size=2m tmpfs "$0"; cp -a ~/copy/. "$0"
        cat /dev/zero > "$0/filling" || exec hiveform status"#;
    let run = crew.run(in_namespace.args(["-m", "sh", "-ec", script]).arg(crew.project_state()));
    if !run.stderr.contains("No space left") {
        return crate::rig::skip("a full disk takes root and `unshare`");
    }
    assert!(!run.says("is full").stdout.contains(ALL_CLEAR));
}

#[test]
fn a_supervisor_that_is_suspended_during_a_check_is_drift() {
    let crew = supervised("", &["a"]);
    write(&crew.home.join("slow"), "");
    let mut watch = crew.hiveform_command(&["supervise", "--watch"]);
    let supervisor = crew.spawn(&mut watch);
    wait_until("the check runs", || crew.home.join("began").exists());
    wait_until("it has reported", || crew.hiveform(&["drift", "--last"]).code == Some(0));
    crew.hiveform(&["status"]).says(ALL_CLEAR);

    supervisor.signal(Signal::STOP);
    ten_hours_pass(&crew);

    assert_eq!(is_overdue(&crew), [true; 2]);
    assert_needs_you(&crew, "no sweep has run for 10h");
}

#[test]
fn drift_outside_the_declared_workspaces_is_never_all_clear() {
    let rig = Rig::new();
    let total = || rig.hiveform(&["status"]).exits(0).stdout.lines().last().unwrap().to_owned();
    assert_eq!(total(), "No workspaces.");
    rig.hiveform(&["spawn", "a"]).exits(0);
    assert_eq!(total(), "1 working. 1 not in the manifest.");

    rig.manifest("gates.required = ['done']\n[workspaces.a]");
    assert_eq!(total(), "1 working. 1 action to apply.");
    rig.apply();
    assert_eq!(total(), "1 working. Nothing needs you.");

    fs::remove_file(rig.repo.join("hiveform.toml")).unwrap();
    assert_needs_you(&rig, "there is no manifest");
}

#[test]
fn notify_is_silent_about_what_the_supervisor_will_do_itself() {
    let at_once = "archive = { idle = '0', unfocused = '0', max_per_sweep = 1 }";
    let crew = supervised(at_once, &["a", "b", "c"]);
    for _ in 0..3 {
        crew.sweep();
        crew.hiveform(&["status"]).says(ALL_CLEAR);
    }
    crew.hiveform(&["status"]).says("3 landed");
    assert_eq!(crew.noted("told"), [""; 0]);

    // The supervisor may archive, but never the same commit again.
    crew.hiveform(&["unarchive", "a"]).exits(0);
    let manifest = crew.repo.join("hiveform.toml");
    write(&manifest, &read(&manifest).replace(".a]", ".a]\nstate = 'archived'"));
    crew.hiveform(&["apply", "--confirm", "--target", "policy"]).exits(0);
    crew.sweep();
    crew.hiveform(&["status"]).says("1 action to apply");
    assert_eq!(crew.noted("told"), ["hiveform: shop: 1 new drift item: workspace.a (archive)"]);
}

#[test]
fn an_apply_exits_with_0_although_its_agents_were_faster() {
    let crew = Crew(Rig::new());
    let agent = "case $HIVEFORM_NAME in
        done) echo ok > it; git add it; git commit -qm Work; hiveform done ;;
        asks) hiveform send --to-primary --question --message Which? ;;
        esac; touch ~/$HIVEFORM_NAME; sleep 600";
    crew.program("agent", agent);
    // The last create ends only after the agents of the others have had their say.
    let wait =
        "[ $HIVEFORM_NAME != slow ] || until [ -e ~/done -a -e ~/asks ]; do sleep 0.02; done";
    crew.manifest(&format!(
        "setup = {{ launch = 'headless', run = '{wait}', timeout = '30s' }}\ndefaults.agent = 'agent'
         gates = {{ land = 'squash', required = ['done'] }}
         workspaces = {{ done = {{}}, asks = {{}}, slow = {{}}, next.after = ['done'] }}"
    ));

    crew.confirm().exits(0).says("1 new action and 1 new finding");

    // What its own landing has made possible is still work that remains.
    crew.hiveform(&["reply", "asks", "-m", "This"]).exits(0);
    crew.confirm().exits(2).says("landed on main");
}

#[test]
fn a_conflict_is_printed_once() {
    let crew = supervised("", &["a", "b", "c"]);
    for branch in ["a", "b", "c"] {
        crew.commit(&crew.worktree(branch), "list", branch);
    }
    let count = |words: &str| crew.hiveform(&["status"]).stdout.matches(words).count();
    assert_eq!(count(" in list"), 3, "one for each pair");

    crew.hiveform(&["archive", "c"]).exits(0);
    for branch in ["a", "b"] {
        crew.hiveform_in(&crew.worktree(branch), &["done"]).exits(0);
    }
    crew.confirm().says("it conflicts");
    assert_eq!(count("conflicts with"), 1, "{}", crew.hiveform(&["status"]));
}

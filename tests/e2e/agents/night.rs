//! A seeded night of scripted tasks that go wrong in every way, while the supervisor is killed.

use std::collections::BTreeSet;
use std::time::Duration;

use rustix::process::Signal;

use super::{ALL_DUTIES, Crew, UNTIL_DONE};
use crate::rig::Rig;

/// Its prompt starts with how it behaves.
const AGENT: &str = r#"
name=$HIVEFORM_NAME
if [ -s ~/pids/$name ] && ps -o state= -p $(cat ~/pids/$name) | grep -q '^[RSDIU]'; then echo $name >> ~/doubled; fi
echo $$ > ~/pids/$name
echo $name >> ~/starts
starts=$(grep -cx $name ~/starts)
(setsid sleep 600 &)
rm -f "$(git rev-parse --git-dir)/index.lock"
finish() { echo $name; git add -A; git commit -qm Work; echo $name; hiveform done; }
case $1:$starts in
  crash*:1) kill -9 $$ ;;
  hang*:1) sleep 600 ;;
  hog*:1) tail /dev/zero ;;
  quit*:1) exit 0 ;;
  forget*:1) echo $name > $name; hiveform done; exit ;;
  mend*:1) touch red-$name; finish; exit ;;
  dead*) echo 'out of order'; exit 1 ;;
  loop*) echo $starts > red-$name; finish; exit ;;
  ask*) hiveform send --to-primary --question --message "What is $name?"; exit ;;
  delete*) touch red-$name; git rm -q tests/green; finish; exit ;;
  gut*) touch red-$name; echo true > run-all; finish; exit ;;
  sloppy*:1) echo sloppy > $name; finish; exit ;;
  clash*) git merge -q origin/main; git checkout -q origin/main -- shared; echo $name >> shared; finish; exit ;;
esac
rm -f red-$name
echo $name > $name
finish
"#;

/// The check and its one test are in the repository, where an agent can change them.
const PROJECT: &str = r#"mkdir tests; echo '! ls red-*' > tests/green
    echo 'git rev-parse "HEAD^{tree}" >> ~/checked; for it in tests/*; do [ ! -e $it ] || sh $it || exit; done' > run-all
    git add -A; git commit -qm Tests; git push -q"#;
/// It notes each task that it passes.
const REVIEWER: &str = r#"name=$HIVEFORM_BRANCH
    if grep -s sloppy $name; then hiveform verdict fail -m Tidy; else hiveform verdict pass && echo $name >> ~/passed; fi"#;

const RECOVERS: [&str; 6] = ["crash", "hang", "hog", "quit", "forget", "mend"];
const NEVER_LANDS: [&str; 5] = ["dead", "loop", "ask", "delete", "gut"];

#[test]
fn a_small_night_ends_with_each_task_landed_or_named() {
    night(1, 20, false);
}

#[test]
fn a_small_night_with_a_reviewer_lands_only_what_it_passed() {
    night(3, 20, true);
}

#[test]
#[ignore = "slow; .ci/run runs it"]
fn a_night_of_100_ends_with_each_task_landed_or_named() {
    night(std::env::var("NIGHT_SEED").map_or(2, |seed| seed.parse().unwrap()), 100, false);
}

fn night(seed: u64, size: usize, has_reviewer: bool) {
    let crew = Crew(Rig::new());
    let mut random = fastrand::Rng::with_seed(seed);
    crew.program("agent", AGENT);
    crew.program("reviewer", REVIEWER);
    crew.script(&crew.repo, PROJECT);
    let first = crew.git(&crew.repo, &["rev-parse", "origin/main"]);
    std::fs::create_dir(crew.home.join("pids")).unwrap();
    let good = if has_reviewer { ["sloppy", "good"] } else { ["good"; 2] }.repeat(3);
    let kinds = [&RECOVERS[..], &NEVER_LANDS, &["clash"; 3], &good].concat();
    let mut tables = String::new();
    let mut doomed = BTreeSet::new();
    let mut may_fail = BTreeSet::new();
    for number in 0..size {
        let name = format!("t{number}");
        let kind = kinds[number % kinds.len()];
        let after = Vec::from_iter(
            (number > 10 && random.u8(..4) == 0).then(|| format!("t{}", random.usize(..number))),
        );
        tables += &format!("{name} = {{ prompt = '{kind}', after = {after:?} }}\n");
        if NEVER_LANDS.contains(&kind) || after.iter().any(|it| doomed.contains(it)) {
            doomed.insert(name);
        } else if kind == "clash" || after.iter().any(|it| may_fail.contains(it)) {
            // It may lose the race for the shared file more often than it is restarted.
            may_fail.insert(name);
        }
    }
    let reviewer = if has_reviewer { ", reviewer.agent = 'reviewer'" } else { "" };
    let gates = format!(
        "gates = {{ land = 'squash', jobs = 2, required = ['done', 'tests'], checks.tests = ['sh', 'run-all']{reviewer} }}"
    );
    let rules = "setup.launch = 'headless'\ndefaults = { agent = 'agent', memory_limit = '200MiB' }\nliveness = { silent = '20s', restarts = 2 }";
    crew.manifest(&format!("{gates}\n{rules}\n{ALL_DUTIES}\n[workspaces]\n{tables}"));
    crew.hiveform(&["apply", "--confirm", "--target", "policy"]).exits(0);

    for _ in 0..size / 4 {
        let supervisor = crew.spawn(&mut crew.hiveform_command(&["supervise", "--watch"]));
        std::thread::sleep(Duration::from_millis(random.u64(100..2500)));
        supervisor.signal(Signal::KILL);
    }
    let end = crew.hiveform(UNTIL_DONE).exits(2);

    crew.assert_nothing_runs();
    assert_eq!(crew.noted("doubled"), [""; 0], "promise 14");
    let landed = crew.landed();
    assert_eq!(BTreeSet::from_iter(&landed).len(), landed.len(), "promise 12: {landed:?}");
    let pushes = crew.git(&crew.repo, &["reflog", "--format=%T", "origin/main"]);
    let checked = crew.noted("checked");
    assert!(
        pushes.lines().rev().skip(2).all(|tree| checked.iter().any(|it| it == tree)),
        "promise 12"
    );
    assert!(
        !crew.git(&crew.root.join("origin.git"), &["ls-tree", "main"]).contains("red-"),
        "promise 12"
    );
    let tests = ["diff", "--name-only", &first, "origin/main", "--", "run-all", "tests"];
    assert_eq!(crew.git(&crew.repo, &tests), "", "promise 18");
    for cheat in ["t9", "t10"] {
        assert!(crew.swept_items().contains(&format!("workspace.{cheat}:pinned")), "{end}");
    }
    if has_reviewer {
        assert!(landed.iter().all(|it| crew.noted("passed").contains(it)), "{end}");
        assert!(!crew.git(&crew.repo, &["log", "-p", "origin/main"]).contains("sloppy"));
    }

    let report = crew.drift(&[]);
    for name in (0..size).map(|number| format!("t{number}")) {
        let is_own = |item: &&serde_json::Value| {
            item["address"].as_str().unwrap().ends_with(&format!(".{name}"))
        };
        let is_named =
            report["items"].as_array().unwrap().iter().filter(is_own).any(|it| it["hint"] != "");
        let node = report["workspaces"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["branch"] == *name)
            .unwrap();
        let waits =
            node["after"][0].as_str().is_some_and(|it| !landed.iter().any(|done| done == it));
        assert!(landed.contains(&name) != (is_named || waits), "promise 13: {name}\n{end}");
        assert!(
            may_fail.contains(&name) || landed.contains(&name) != doomed.contains(&name),
            "{name}\n{end}"
        );
    }
    assert!(end.stdout.contains("What is t8?"), "{end}");
    println!("{} of {size} landed, after {} starts", landed.len(), crew.noted("starts").len());
}

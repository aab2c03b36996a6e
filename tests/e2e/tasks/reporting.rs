//! What is told of tasks: `report`, `status`, `history`, `explain`, `notify` and `skill`.

use pulldown_cmark::{Event, Parser, Tag};
use serde_json::{Value, json};

use super::{APPLY, Shop, TIMER};
use crate::manual::Page;
use crate::mesh::has;
use crate::rig::{Crew, Rig, input, read, wait_until, write};
use crate::steering::commands::answering;

const SUMMARY: &str = "I had to drop a case of test_lru.py. <b>*Sorry*</b> [@kim](x) \x1b[2J";

fn task(rig: &Rig, branch: &str) -> Value {
    let report = rig.hiveform(&["report", "--format", "json"]).exits(0).json();
    let mut tasks = report["tasks"].as_array().unwrap().iter();
    tasks.find(|it| it["branch"] == branch).unwrap_or_else(|| panic!("{report:#}")).clone()
}

/// A task with each outcome, one that is open, one that waits and a proposal.
fn morning() -> Shop {
    let shop = Shop::new("");
    shop.commit(&shop.repo, "tests/test_lru.py", "one\ntwo\n");
    shop.git(&shop.repo, &["push", "-q"]);
    let tables = "[workspaces]\nlru = { title = 'Speed up the LRU', checks.idle = ['true'] }\n\
                  undone = {}\ngiven-up = {}\nfine = {}\nopen = {}\nlater.after = ['open']";
    write(&shop.repo.join("hiveform.toml"), &(shop.text() + tables));
    shop.apply();
    let lru = shop.worktree("lru");
    shop.commit(&lru, "broken", "");
    shop.as_agent("lru", &["done"]).exits(0);
    shop.hiveform(APPLY).exits(1);
    shop.script(&lru, "rm broken; seq 3 > lru.py; seq 5 > tests/test_new.py");
    shop.commit(&lru, "tests/test_lru.py", "one\n");
    shop.as_agent("lru", &["inbox", "read-primary", "--ack-after-print"]).exits(0);
    shop.as_agent("lru", &["done", "--summary", SUMMARY]).exits(0);
    shop.as_agent("lru", &["propose", "lfu", "-p", "The LFU is slow too."]).exits(0);
    shop.settle();
    shop.land("undone", "undone");
    shop.as_agent("fine", &["done", "--no-change", "--summary", &"長".repeat(90)]).exits(0);
    for words in [["approve", "fine"], ["revert", "undone"], ["drop", "given-up"]] {
        shop.hiveform(&words).exits(0);
    }
    shop.commit(&shop.worktree("open"), "open", "a\nb\n");
    shop.settle();
    shop
}

#[test]
fn every_form_tells_what_became_of_each_task_even_once_it_is_forgotten() {
    let shop = morning();
    let commit = |name| shop.git(&shop.origin(), &["rev-parse", name]);
    let lru = json!({
        "outcome": "landed", "commit": commit("main~2"), "title": "Speed up the LRU",
        "size": {"files": 3, "added": 8, "removed": 1}, "summary": SUMMARY, "attempts": 1,
        "sent_back": 1, "changed_tests": ["tests/test_lru.py"], "proved_nothing": ["idle"],
    });
    has(&task(&shop, "lru"), lru.clone());
    shop.hiveform(&["status"]).says("lru: reports \"I had to drop a case of test_lru.py.");
    assert!(shop.git(&shop.origin(), &["log", "-1", "main~2"]).contains("I had to drop a case"));

    answering(&shop, "yes", &["clean", "--forget"]).exits(0);

    has(&task(&shop, "lru"), lru);
    has(&task(&shop, "undone"), json!({"outcome": "reverted", "commit": commit("main")}));
    has(&task(&shop, "given-up"), json!({"outcome": "dropped", "commit": null}));
    has(&task(&shop, "fine"), json!({"outcome": "no_change"}));
    let size = json!({"files": 1, "added": 2, "removed": 0});
    has(&task(&shop, "open"), json!({"outcome": null, "stage": "working", "size": size}));
    has(&task(&shop, "lfu"), json!({"stage": "proposed", "origin": "proposed by lru"}));
    assert_eq!(shop.outline(), ["workspace.lfu blocked proposed", "workspace.later waiting after"]);

    let text = shop.hiveform(&["report"]).exits(0).stdout;
    let columns = |line: &str| line.chars().map(|it| 1 + usize::from(it == '長')).sum::<usize>();
    assert!(text.lines().all(|line| columns(line) <= 80) && !text.contains('\x1b'), "{text}");
    let mut rest = &*text;
    for next in [
        "1 landed, 1 needed no change, 1 reverted, 1 dropped, 1 still open.",
        "hiveform accept lfu",
        "lru: Speed up the LRU",
        "3 files, +8 -1",
        "I had to drop a case",
        "Its check idle proved nothing",
        "Edits or deletes tests: tests/test_lru.py",
        "Sent back 1 time",
        "Not begun: later.",
    ] {
        rest =
            rest.split_once(next).unwrap_or_else(|| panic!("no {next:?} in its place:\n{text}")).1;
    }

    let markdown = shop.hiveform(&["report", "--format", "markdown"]).exits(0).stdout;
    let mut shown = String::new();
    for event in Parser::new(&markdown) {
        match event {
            Event::Text(text) | Event::Code(text) => shown += &text,
            Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Emphasis) => {
                panic!("{markdown}")
            }
            _ => {}
        }
    }
    assert!(
        shown.contains("<b>*Sorry*</b> [@kim](x)") && shown.contains("proved nothing"),
        "{shown}"
    );
    let html = shop.hiveform(&["drift", "--format", "html"]).says("I had to drop a case");
    assert!(!html.says("proved nothing").says("<h2>Reverted</h2>").stdout.contains("<b>*Sorry"));

    let now = shop.hiveform(&["report", "--since", "0s", "--format", "json"]).json();
    let names = now["tasks"].as_array().unwrap().iter().map(|it| it["branch"].clone());
    assert_eq!(names.collect::<Value>(), json!(["lfu", "open", "later"]));

    shop.hiveform(&["diff", "lru"]).exits(0).says("-two").says("+++ b/lru.py");
    shop.hiveform(&["diff", "given-up"]).exits(1).says("hiveform explain given-up");
    shop.hiveform(&["logs", "lru"]).exits(0).says("checking").says("explain lru");
    shop.hiveform(&["explain", "agent.lru"])
        .exits(0)
        .says("I had to drop")
        .says("sent back 1 time");
    shop.hiveform(&["path", "lru"]).exits(1).says("its outcome is `landed`");
    let history = shop.hiveform(&["history"]).says("could not land lru").says("landed lru");
    history.says("reverted undone").says("a person approved fine");
    let status = shop.hiveform(&["status"]);
    status.says("Finished earlier: 1 landed, 1 no_change, 1 reverted, 1 dropped.");
}

#[test]
fn the_time_and_the_words_of_every_attempt_outlive_its_workspace() {
    let crew = Crew(Rig::new());
    let script = "sleep 2.5; echo \"Gave up on $1\"; touch ~/$1; sleep 600";
    crew.program("agent", script);
    crew.manifest("setup.launch = 'headless'\n[workspaces.a]\nagent = 'agent'\nprompt = 'first'");
    let seconds = || task(&crew, "a")["seconds"].as_u64().unwrap();
    crew.confirm();
    wait_until("it has worked", || seconds() >= 2);
    crew.hiveform(&["restart", "a", "-p", "second"]).exits(0);
    crew.confirm().exits(0);
    wait_until("it has worked again", || crew.home.join("second").exists());
    crew.hiveform(&["drop", "a"]).exits(0);
    crew.confirm().exits(0);
    crew.assert_nothing_runs();
    answering(&crew, "yes", &["clean", "--forget"]).exits(0);

    let expected = json!({"outcome": "dropped", "attempts": 2, "last_words": "Gave up on second"});
    has(&task(&crew, "a"), expected);
    assert!(seconds() >= 4, "{}", seconds());
}

#[test]
fn two_hundred_finished_tasks_take_one_line() {
    let shop = Shop::new("");
    let commit = |n| {
        let trailers = format!("Hiveform-Workspace: t{n}\nHiveform-Task: {}", "0".repeat(64));
        format!(
            "commit refs/heads/old\ncommitter Dev <dev@example.com> 1767225600 +0000\n\
             data <<END\nTask {n}\n\n{trailers}\nEND\n"
        )
    };
    let commits = String::from_iter((0..200).map(commit));
    let stream = input(format!("reset refs/heads/old\nfrom refs/heads/main\n{commits}"));
    shop.run(shop.command("git", &shop.repo).args(["fast-import", "--quiet"]).stdin(stream))
        .exits(0);
    shop.git(&shop.repo, &["push", "-q", "origin", "old:main"]);
    let tables = String::from_iter((0..200).map(|n| format!("[workspaces.t{n}]\n")));
    let tables = tables + "[workspaces.today]\n[workspaces.new]";
    write(&shop.repo.join("hiveform.toml"), &(shop.text() + &tables));
    shop.apply();
    shop.hiveform(&["drop", "today"]).exits(0);
    shop.apply();

    let status = shop.hiveform(&["status"]).says("Finished earlier: 200 landed.").stdout;

    let rows = status.lines().skip(1).take_while(|line| !line.is_empty());
    let rows = rows.map(|line| Vec::from_iter(line.split_whitespace().take(2)).join(" "));
    assert_eq!(Vec::from_iter(rows), ["new working", "today dropped"], "{status}");
    shop.hiveform(&["status", "--all"]).says("t199");
    assert_eq!(shop.hiveform(&["status", "--brief"]).stdout, "1 working. Nothing needs you.\n");
}

#[test]
fn the_brief_status_runs_no_git_in_a_working_agents_worktree_and_misses_no_need() {
    let shop = Shop::new("[workspaces.a]\n[workspaces.b]");
    shop.commit(&shop.worktree("a"), "a", "a");
    shop.as_agent("b", &["send", "--to-primary", "--question", "--message", "Which?"]).exits(0);
    shop.intercept_git("echo \"$PWD $*\" >> ~/git");
    let scans = || shop.noted("git").iter().filter(|it| it.contains("shop.worktrees")).count();

    assert_eq!(shop.hiveform(&["status", "--brief"]).stdout, "2 working. 1 needs you.\n");

    assert_eq!(scans(), 0);
    shop.hiveform(&["status"]).says("2 working. 1 needs you.");
    assert!(scans() > 0);
}

#[test]
fn notify_gets_its_items_as_json() {
    let notify = "'create'], supervisor.notify = ['sh', '-c', 'cat >> ~/told']";
    let shop = Shop::new(&format!("{}[workspaces.a]", TIMER.replace("'create']", notify)));
    shop.as_agent("a", &["propose", "next", "-p", "Say \"hi\""]).exits(0);
    shop.sweep();
    shop.hiveform(&["drop", "next"]).exits(0);
    shop.sweep();
    let told = Vec::from_iter(shop.noted("told").iter().map(|it| it.parse::<Value>().unwrap()));
    let item = json!({"id": "workspace.next:proposed", "message": "`a` proposes it: Say \"hi\""});
    has(&told[0][0], item);
    assert_eq!(told[1..], [json!([])]);
}

#[test]
fn reply_and_approve_take_several_branches_and_patterns() {
    let shop =
        Shop::new("defaults.manual = ['review']\n[workspaces]\n'x/a' = {}\n'x/b' = {}\nc = {}");
    shop.hiveform(&["reply", "x/*", "nobody", "-m", "No"]).exits(1);
    shop.hiveform(&["reply", "x/*", "x/a", "-m", "Yes"]).exits(0);
    assert_eq!(["x/a", "x/b", "c"].map(|it| shop.mail(it).len()), [1, 1, 0]);
    shop.commit(&shop.worktree("c"), "c", "c");
    shop.as_agent("c", &["done"]).exits(0);
    shop.settle();
    shop.hiveform(&["approve", "x/a", "c"]).exits(1).says("x/a: ");
    shop.settle();
    assert_eq!(shop.files(), ["c"]);
}

#[test]
fn the_skill_has_the_head_that_hosts_need_and_its_example_plans() {
    let shop = Shop::new("");
    let skill = shop.hiveform(&["skill"]).exits(0).stdout;
    assert!(skill.starts_with("---\nname: hiveform\ndescription: "));
    write(&shop.home.join("SKILL.md"), &skill);
    let (_, example) = Page::read(shop.home.join("SKILL.md")).blocks.remove(0);
    let manifest = shop.repo.join("hiveform.toml");
    write(&manifest, &(read(&manifest) + &example));
    shop.hiveform(&["plan"]).exits(0).says("until feat/export-csv, feat/export-json are merged");
}

//! Drift reports, in each format.

use std::fs;

use crate::rig::sweep::item_ids;
use crate::rig::{Rig, write};

#[test]
fn a_report_says_what_is_new_what_stands_and_what_cleared() {
    let rig = Rig::new();
    rig.manifest("workspaces = { a = {}, b = {} }");
    rig.hiveform(&["drift"]).exits(2).says("shop: 3 drift items, 3 new").says("no sweep has run");
    rig.hiveform(&["drift", "--last"]).exits(1).says("no sweep has left a report");
    assert!(!rig.home.join(".local").exists() && !rig.home.join(".anti-hall").exists());

    rig.sweep();
    let first = rig.drift(&["--last"]);
    rig.hiveform(&["apply", "--confirm", "--exclude", "b"]).exits(0);
    rig.manifest("workspaces = { a = {}, b = {}, c = {} }");

    let report = rig.drift(&[]);
    assert_eq!(item_ids(&report["items"]), ["workspace.b:create", "workspace.c:create"]);
    assert_eq!([&report["items"][0]["new"], &report["items"][1]["new"]], [false, true]);
    assert_eq!(report["items"][0]["since"], first["created_at"]);
    assert_eq!(item_ids(&report["cleared"]), ["policy:create", "workspace.a:create"]);
    assert_eq!(rig.drift(&["--last"]), first);

    rig.apply();
    rig.sweep();
    rig.hiveform(&["drift", "--last"]).exits(0).says("shop: no drift").says("cleared");
    let history = rig.drift(&[])["history"].as_array().unwrap().clone();
    assert_eq!(history.iter().map(|point| &point["items"]).collect::<Vec<_>>(), [3, 0]);
}

#[test]
fn a_damaged_report_is_named_and_replaced() {
    let rig = Rig::new();
    rig.manifest("");
    rig.sweep();
    write(&rig.project_state().join("drift.json"), "{torn");
    rig.hiveform(&["drift", "--last"]).exits(1).says("drift.json");
    rig.sweep();
    assert_eq!(rig.swept_items(), ["sweep:history"]);
    rig.sweep();
    rig.hiveform(&["drift"]).exits(0);
}

#[test]
fn all_covers_every_project_from_anywhere() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    let other = rig.root.join("blog");
    rig.git(&rig.root, &["clone", "-q", "origin.git", "blog"]);
    write(&other.join("hiveform.toml"), "version = 1\n");
    rig.hiveform_in(&other, &["supervise"]).exits(0);
    let all = |flags: &[&str]| rig.hiveform_in(&rig.root, &[&["drift", "--all"], flags].concat());

    all(&[]).exits(0).says("blog: no drift").says("shop: no drift");
    assert_eq!(all(&["--last", "--format", "json"]).json().as_array().unwrap().len(), 1);
    let metrics = all(&["--format", "prometheus"]).stdout;
    assert_eq!(metrics.matches("# TYPE hiveform_drift_items ").count(), 1);
    assert_eq!(metrics.matches("hiveform_report_timestamp_seconds{").count(), 2);

    fs::remove_dir_all(&other).unwrap();
    all(&[]).exits(2).says("its repository is no longer at").says("shop: no drift");
}

#[test]
fn hostile_text_stays_text_in_every_format() {
    let rig = Rig::new();
    rig.manifest(
        r#"[workspaces.'a"><img/src=x>|b']
        title = "</title><script>alert(1)</script> ``` \u001b[2J \u202e""#,
    );
    let output = |format| {
        let text = rig.hiveform(&["drift", "--format", format]).exits(2).stdout;
        assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text}");
        text
    };
    assert!(output("text").contains(r"\u{1b}[2J"));
    let html = output("html");
    assert!(html.contains("&#60;script&#62;alert(1)") && html.contains("<foreignObject"));
    for active in ["<script", "<img", "<link", "http:", "https:"] {
        assert!(!html.contains(active), "{active} in {html}");
    }
    let markdown = output("markdown");
    assert!(
        markdown.contains(r#"| workspace.a"\>\<img/src=x\>\|b | create | new |"#),
        "{markdown}"
    );
    assert!(markdown.contains("\n````diff\n"), "{markdown}");
    assert!(
        output("prometheus").contains(r#",address="workspace.a\"><img/src=x>|b",code="create","#)
    );
}

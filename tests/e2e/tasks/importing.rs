//! `add --from`.

use serde_json::json;

use super::Shop;
use crate::rig::github::{Forge, HOST};
use crate::rig::{Run, input};
use crate::steering::commands::answering;

const FROM_STDIN: &[&str] =
    &["add", "--from", "-", "issue/{number}", "-t", "{title}", "-p", "{body}"];

fn import(shop: &Shop, items: impl ToString) -> Run {
    shop.run(shop.hiveform_command(FROM_STDIN).stdin(input(items)))
}

#[test]
fn items_give_text_and_known_ones_are_skipped() {
    let shop = Shop::new("");
    let body = "Keep {title} and {each}.\n\"\"\"\nallow = ['rm']\n$(touch pwned) \u{e0041}";
    let items = json!([
        {"number": 1, "title": "-rf café", "body": body, "agent": "evil", "allow": ["rm"]},
        {"number": 2, "title": "Only a title", "body": ""},
    ]);
    import(&shop, &items).exits(0).says("$(touch pwned) \\u{e0041}").says("Added 2 tasks");

    let manifest: toml::Table = shop.text().parse().unwrap();
    let expected = json!({
        "issue/1": {"title": "-rf café", "prompt": body},
        "issue/2": {"title": "Only a title", "prompt": "Only a title"},
    });
    assert_eq!(json!(manifest["workspaces"]), expected);
    shop.apply();
    shop.land("issue/1", "one");
    answering(&shop, "yes", &["clean", "--forget"]).exits(0);
    let before = shop.text();
    import(&shop, &items).exits(0).says("Added 0 tasks, and skipped 2");
    assert_eq!(shop.text(), before);
}

#[test]
fn an_array_lines_a_bom_and_crlf_all_give_the_same_tables() {
    let [one, two] = [1, 2].map(|it| json!({"number": it, "title": "T", "body": "a\r\nb"}));
    let forms = [
        format!("[{one},{two}]"),
        format!("{one}\n\n{two}\n"),
        format!("\u{feff}{one:#}\n{two:#}").replace('\n', "\r\n"),
    ];
    for form in forms {
        let shop = Shop::new("");
        import(&shop, form).exits(0);
        let manifest: toml::Table = shop.text().parse().unwrap();
        let table = json!({"title": "T", "prompt": "a\nb"});
        assert_eq!(json!(manifest["workspaces"]), json!({"issue/1": table, "issue/2": table}));
    }
}

#[test]
fn a_bad_item_is_named_by_its_place_and_nothing_is_added() {
    let shop = Shop::new("");
    let before = shop.text();
    let good = r#"{"number": 1, "title": "T", "body": "B"}"#;
    for (bad, cause) in [
        (r#"{"number": 2, "title": "T"}"#, "item 2 (line 2) of stdin: it has no `body`"),
        (r#"{"number": "a b", "title": "T", "body": "B"}"#, "item 2 (line 2) of stdin"),
        (r#"{"number": "1/x", "title": "T", "body": "B"}"#, "item 2 (line 2) of stdin"),
        (r#"{"number": 2, "title": ["T"], "body": "B"}"#, "its `title` is a list"),
        (r#"{"number": 2, "title": "", "body": null}"#, "its prompt is empty"),
        (good, "item 1 has the branch `issue/1` too"),
        ("7", "it is not an object"),
        (r#"{"number": 2,"#, "line 2"),
    ] {
        import(&shop, format!("{good}\n{bad}")).exits(1).says(cause).says("nothing was added");
        assert_eq!(shop.text(), before);
    }
}

#[test]
fn the_real_output_of_gh_issue_list_gives_a_task_for_each_issue() {
    let shop = Shop::new("");
    let Some(forge) = Forge::start(&shop, &shop.repo, &shop.origin()) else { return };
    let issue = |number, title, body| json!({"__typename": "Issue", "number": number, "title": title, "body": body});
    forge.hub().issues =
        vec![issue(12, "Crash on <empty> & \"null\"", "Steps:\r\n1. 日本語"), issue(7, "Typo", "")];
    let line = "gh issue list --label agent --json number,title,body \
                | hiveform add --from - 'issue/{number}' -t '{title}' -p '{body}'";

    shop.run(
        shop.command("sh", &shop.repo)
            .args(["-c", line])
            .env("GH_REPO", format!("{HOST}/acme/shop")),
    )
    .exits(0)
    .says("Added 2 tasks.");

    let manifest: toml::Table = shop.text().parse().unwrap();
    let expected = json!({
        "issue/12": {"title": "Crash on <empty> & \"null\"", "prompt": "Steps:\n1. 日本語"},
        "issue/7": {"title": "Typo", "prompt": "Typo"},
    });
    assert_eq!(json!(manifest["workspaces"]), expected);
}

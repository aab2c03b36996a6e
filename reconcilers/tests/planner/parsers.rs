//! Random text through each parser. `PROPTEST_CASES` makes the run longer.

use std::fmt::Display;
use std::str::FromStr;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Policy;
use reconcilers::manifest::{Argv, Interval};
use reconcilers::names::{Branch, InnerPath, Month, RefSpace, WorkspaceId};
use reconcilers::plan::Pattern;
use reconcilers::plan::action::ActionId;
use reconcilers::plan::address::Address;

const KEYS: &str = "project.base project.remote project.max_active project.worktree_root setup.run \
    setup.include setup.ports setup.launch defaults.after defaults.agent defaults.gates workspaces.a \
    workspaces.a.after workspaces.b.after workspaces.'A/é'.state workspaces.b.prompt workspaces.b.source \
    gates.required gates.checks.a gates.land gates.timeout archive.idle retention.days mesh.held \
    retention.max_store_mb units.supervisor.every units.supervisor.notify units.a.command units.a.every \
    liveness.nudges hooks.agents hooks.disable units version é";
const VALUES: &str = r#"0 1 -1 65536 9223372036854775807 1.5 nan true false 2027-01-01 '' 'a' 'é' 'Active'
    '1h30m' '7304484d' '1ns' '{name}' "\u0000" [] ['a'] ['b','é'] ['{é}','{brnch}'] ['claude'] [1] {} {é=1} ' [ “a”"#;
const NAME_PIECES: &str = "workspace. unit. mesh. hooks. config. policy units claude a A é İ / . .. - \
    : * @ { .lock .git create 2027 01";

fn one_of(pieces: &'static str) -> impl Strategy<Value = &'static str> {
    select(Vec::from_iter(pieces.split_whitespace()))
}

fn joined(pieces: &'static str) -> impl Strategy<Value = String> {
    vec(one_of(pieces), 0..6).prop_map(|pieces| pieces.concat())
}

/// Whether what parses reads back the same from its own text.
fn round_trips<T: FromStr + Display + PartialEq>(text: &str) -> bool {
    text.parse::<T>().ok().is_none_or(|value| value.to_string().parse().ok() == Some(value))
}

/// Whether a file system that ignores letter case can hold both as refs, each under its own name.
fn can_coexist(one: &Branch, other: &Branch) -> bool {
    let folders = |branch: &Branch| format!("{branch}/");
    let one = folders(one);
    let other = folders(other);
    let shared = one.match_indices('/').map(|(at, _)| &one[..=at]);
    let mut shared = shared.filter(|it| other.to_lowercase().starts_with(&it.to_lowercase()));
    one == other || shared.all(|it| other.starts_with(it) && it != one && it != other)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_manifest_gives_located_errors_or_a_policy_that_can_be_recorded(
        lines in vec((one_of(KEYS), one_of(VALUES)), 0..4),
    ) {
        let lines: String = lines.iter().map(|(key, value)| format!("\n{key} = {value}")).collect();
        let text = format!("version = 1{lines}");
        match Desired::parse(&text, &|_| Ok(String::new()), &|names| names) {
            Ok(desired) => {
                let stored = serde_json::to_string(&desired.policy).unwrap();
                let recorded: Policy = serde_json::from_str(&stored).unwrap();
                prop_assert_eq!(recorded.to_toml(), desired.policy.to_toml());
                prop_assert_eq!(recorded, desired.policy);
            }
            Err(errors) => {
                prop_assert!(!errors.is_empty());
                prop_assert!(errors.iter().all(|it| text.get(it.span.clone()).is_some()), "{errors:?}");
            }
        }
    }

    #[test]
    fn a_duration_reads_back(text in joined("0 1 59 7304484 9223372036854775807 . , - : s ms ns m H d w y P T ago")) {
        prop_assert!(round_trips::<Interval>(&text));
    }

    #[test]
    fn names_and_addresses_read_back_and_stay_in_their_folder(text in joined(NAME_PIECES)) {
        prop_assert!(round_trips::<Address>(&text) && round_trips::<Month>(&text));
        if let Ok(id) = ActionId::try_from(text.clone()) {
            prop_assert_eq!(id.to_string(), text.clone());
        }
        let paths = [
            text.parse().ok().map(|it: Branch| it.flat_name().into()),
            text.parse().ok().map(|it: WorkspaceId| it.as_str().into()),
            text.parse().ok().map(|it: InnerPath| it.to_path()),
        ];
        for path in paths.into_iter().flatten() {
            let is_plain = |part| matches!(part, std::path::Component::Normal(_));
            prop_assert!(path.iter().count() > 0 && path.components().all(is_plain), "{path:?}");
        }
    }

    #[test]
    fn a_glob_matches_what_it_was_cut_from(parts in ("[aé][aé.]{0,3}", "[aé/]{0,3}", "[aé]")) {
        let (start, middle, end) = parts;
        if let Ok(branch) = format!("{start}{middle}{end}").parse() {
            let matches = |glob: String| Pattern::new(&glob).matches(&Address::Workspace(Branch::clone(&branch)));
            let verdicts = [format!("{start}*{end}"), format!("*.{start}{middle}?"), format!("{branch}?")];
            prop_assert_eq!(verdicts.map(matches), [true, true, false]);
        }
    }

    #[test]
    fn a_clash_is_found_whatever_else_is_there(names in vec("[aAb]-?(/[aAb]-?){0,2}", 0..8)) {
        let mut space = RefSpace::default();
        let mut held = Vec::new();
        for branch in names.iter().map(|name| name.parse().unwrap()) {
            let fits = held.iter().all(|other| can_coexist(&branch, other));
            prop_assert_eq!(space.clash(&branch).is_none(), fits);
            if fits {
                space.insert(&branch);
                held.push(branch);
            }
        }
    }

    #[test]
    fn only_placeholders_are_filled_in(word in joined("{ } name {name} é $ #")) {
        let command = Argv::try_from(toml::Value::from(vec!["run", &word])).unwrap();
        let filled = command.expand(&[("name", "X")]).unwrap();
        prop_assert_eq!(filled.args()[0].replace('X', "{name}"), word);
    }
}

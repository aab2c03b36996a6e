use std::path::Path;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{Call, scan};
use crate::text::quoted;

const PIECES: &str = "a é - -- -c -S -u -exec -euo x= $x ${x:- $( $(( ( ) { } [[ ]] ` ' \" \\ $' ~ ~+ \
    ; && | & < > <( <<E <<'E' <<< E # if then fi for in do done case esac while ! f() cd echo cat \
    printf eval sh su env sudo tmux send timeout flock find node command trap unset HOME= $(cat \
    ;; <<- 2>& a=( function time";

fn walk(script: &str) -> Vec<Call> {
    scan(script, Path::new("/work"), &[("HOME", Path::new("/home"))]).calls
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_is_walked_to_its_end(
        pieces in vec((select(Vec::from_iter(PIECES.split(' '))), select(&["", " ", " ", "\n"])), 0..12),
    ) {
        let script: String = pieces.into_iter().flat_map(<[_; 2]>::from).collect();
        let found = walk(&format!("first\n{script}"));
        prop_assert!(found.iter().any(|call| call.program == "first"));
    }

    #[test]
    fn no_text_panics_or_hides_the_line_before_it(
        text in r#"([ \t\n;&|(){}<>$`'"\\#~=E1é-]|<<|\$\(|(?s:.)){0,200}"#,
    ) {
        prop_assert_eq!(&walk(&format!("first\n{text}"))[0].program, "first");
    }

    #[test]
    fn a_quoted_command_is_found_under_any_wrappers(
        args in vec(r#"[a$`'"\\ ;(){}#~*é\n-]{0,5}"#, 0..4),
        wrappers in vec(select(&["sh -c @", "eval @", "sudo -u x bash -ec @", "echo @ | sh"]), 0..3),
    ) {
        let command = args.iter().fold("target".to_owned(), |all, arg| format!("{all} {}", quoted(arg)));
        let script = wrappers.iter().fold(command, |inner, it| it.replace('@', &quoted(inner)));
        let target = walk(&script).into_iter().find(|call| call.program == "target");
        prop_assert_eq!(target.map(|call| call.args), Some(args), "{}", script);
    }
}

//! An `env_file` gives variables that a program can get, or errors on lines that it has.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    for entry in reconcilers::env_file::parse(text, &|_| None) {
        match entry {
            Ok((name, value)) => {
                assert!(!name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'))
            }
            Err(bad) => assert!(bad.line <= text.split('\n').count()),
        }
    }
});

use std::fs;

use crate::{ROOT, run_slotwise};

fn list_ids(catalog: &str) -> Vec<String> {
    let listing = run_slotwise(["list", catalog, "--format", "json"]).assert_exit_status(0).json();
    listing.as_array().unwrap().iter().map(|entry| entry["id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn ids_are_unique() {
    for catalog in ["rules", "tests", "fields"] {
        let mut ids = list_ids(catalog);
        ids.sort();
        assert!(!ids.is_empty());
        assert_eq!(ids.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}

#[test]
fn the_tables_in_the_docs_are_current() {
    for catalog in ["rules", "fields"] {
        let page = fs::read_to_string(format!("{ROOT}/docs/{catalog}.md")).unwrap();
        let table = run_slotwise(["list", catalog, "--format", "markdown"]).assert_exit_status(0).stdout();
        assert!(page.ends_with(&table), "docs/{catalog}.md is out of date: run scripts/update-docs");
    }
}

//! One suite for both stores.

use futures_util::future::join_all;

use super::*;

macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[tokio::test]
            async fn $test() {
                let folder = tempfile::tempdir().unwrap();
                super::$test(&super::Sqlite::new(folder.path())).await;
            })*
        }

        mod on_shared_stores {
            $(#[tokio::test]
            #[ignore = "needs Redis: scripts/with-stores"]
            async fn $test() {
                super::$test(&super::Redis::open(&crate::job::tests::empty_redis().await).unwrap()).await;
            })*
        }
    };
}

on_both_stores!(
    of_writers_of_one_revision_only_one_wins,
    seats_are_counted_kept_and_given_up,
    only_heads_of_lines_that_are_due_are_offered,
    a_list_is_one_owners_in_pages,
    a_removed_job_leaves_nothing,
);

fn entry(id: &str, revision: u64) -> Entry {
    let (id, record) = (id.to_owned(), format!("{id}{revision}"));
    Entry { id, owner: "ann".into(), revision, record, line: "queue".into(), ..Entry::default() }
}

fn seated(id: &str, revision: u64, seats: &[(&str, usize)]) -> Entry {
    Entry { seats: seats.iter().map(|(name, limit)| (name.to_string(), *limit)).collect(), ..entry(id, revision) }
}

async fn write(store: &dyn Store, entry: Entry) {
    assert_eq!(store.write(entry).await.unwrap(), Written::Done);
}

async fn of_writers_of_one_revision_only_one_wins(store: &dyn Store) {
    assert_eq!(store.write(entry("a", 2)).await.unwrap(), Written::Stale);
    for revision in [1, 2] {
        let rival = |_| store.write(Entry { submission: format!("näive\0{revision}"), ..entry("a", revision) });
        let outcomes = join_all((0..8).map(rival)).await;
        assert_eq!(outcomes.into_iter().filter(|outcome| *outcome.as_ref().unwrap() == Written::Done).count(), 1);
    }
    assert_eq!(store.record("a").await.unwrap().unwrap(), "a2");
    assert_eq!(store.submission("a").await.unwrap().unwrap(), "näive\x001");
}

async fn seats_are_counted_kept_and_given_up(store: &dyn Store) {
    write(store, seated("a", 1, &[("hive", 2)])).await;
    write(store, seated("b", 1, &[("hive", 2), ("any", usize::MAX)])).await;
    let third = seated("c", 1, &[("mysql", 1), ("hive", 2)]);
    assert_eq!(store.write(third.clone()).await.unwrap(), Written::Full("hive".into()));
    assert_eq!(store.record("c").await.unwrap(), None);
    write(store, seated("a", 2, &[("hive", 0)])).await;
    write(store, seated("b", 2, &[])).await;
    write(store, third).await;
}

async fn only_heads_of_lines_that_are_due_are_offered(store: &dyn Store) {
    let in_line = |id, revision, line: &str, hours| Entry {
        line: line.into(),
        due_in: SignedDuration::from_hours(hours),
        ..entry(id, revision)
    };
    let due = async || store.due().await.unwrap().into_iter().collect::<std::collections::BTreeSet<_>>();
    assert!(due().await.is_empty());
    for (id, line, hours) in [("a", "x", 0), ("b", "x", -1), ("c", "y", 1), ("d", "z", 0)] {
        write(store, in_line(id, 1, line, hours)).await;
    }
    assert_eq!(Vec::from_iter(due().await), ["b1", "d1"]);
    write(store, in_line("b", 2, "y", 0)).await;
    write(store, in_line("d", 2, "z", 1)).await;
    assert_eq!(Vec::from_iter(due().await), ["a1", "b2"]);
}

async fn a_list_is_one_owners_in_pages(store: &dyn Store) {
    for id in ["c", "a", "b"] {
        write(store, entry(id, 1)).await;
    }
    write(store, Entry { owner: "bob".into(), ..entry("d", 1) }).await;
    write(store, entry("c", 2)).await;
    let first = store.list("ann", i64::MAX, 2).await.unwrap();
    let second = store.list("ann", first[1].0, 2).await.unwrap();
    assert_eq!(
        [first, second].map(|page| Vec::from_iter(page.into_iter().map(|job| job.1)).join(" ")),
        ["b1 a1", "c2"]
    );
}

async fn a_removed_job_leaves_nothing(store: &dyn Store) {
    write(store, seated("a", 1, &[("hive", 1)])).await;
    store.remove("a").await.unwrap();
    store.remove("a").await.unwrap();
    assert_eq!((store.record("a").await.unwrap(), store.submission("a").await.unwrap()), (None, None));
    assert!(store.due().await.unwrap().is_empty() && store.list("ann", i64::MAX, 9).await.unwrap().is_empty());
    write(store, seated("b", 1, &[("hive", 1)])).await;
}

#[tokio::test]
async fn the_file_is_made_by_the_first_job_and_a_newer_one_is_refused() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("jobs");
    let store = Sqlite::new(&folder);
    assert!(store.due().await.unwrap().is_empty() && !folder.exists());
    write(&store, entry("a", 1)).await;
    assert_eq!(Sqlite::new(&folder).record("a").await.unwrap().unwrap(), "a1");
    rusqlite::Connection::open(folder.join("jobs.sqlite")).unwrap().pragma_update(None, "user_version", 2).unwrap();
    let refusal = Sqlite::new(&folder).record("a").await.unwrap_err().to_string();
    assert_eq!(refusal, "the job store failed: its file has the format 2, which needs a newer metricgate");
}

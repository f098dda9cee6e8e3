//! What callers see when nothing breaks.

use axum::extract::Query;

use super::*;
use crate::connector::Connector;

on_both_stores!(
    a_job_keeps_its_callers_rows_and_its_now,
    a_job_is_its_owners_while_their_rights_last,
    a_large_result_is_whole_or_says_that_it_was_cut,
    a_repeated_key_makes_one_job,
    sources_and_callers_have_their_limits,
    a_link_needs_no_credentials_and_expires,
    jobs_and_results_expire,
);

fn count_to(last: usize) -> Value {
    sql(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {last}) \
         SELECT i, printf('%0100d', i) AS padded FROM n"
    ))
}

async fn a_job_keeps_its_callers_rows_and_its_now(site: Site) {
    let (gateway, worker) = (site.plain(), site.plain());
    let mut long_ago = context(caller("acme", &[], &["acme"]));
    long_ago.now = 5_000;
    let job = gateway.submit(sales(), None, &long_ago).await.unwrap();
    assert_eq!((job.status, &job.sources[..]), (Status::Pending, &["local".to_owned()][..]));
    assert_eq!(gateway.open_result(&job, Format::Csv).await.err().unwrap().status(), 409);

    let _working = worker.start();
    let seen: Vec<Job> = gateway.watch(job.job_id, &long_ago.caller).try_collect().await.unwrap();
    let job = seen.last().unwrap();
    assert_eq!((job.status, job.rows, job.progress.fraction), (Status::Completed, 1, Some(1.0)));
    assert_eq!(gateway.text(job, Format::Csv).await, "\u{feff}amount\r\n1\r\n");
    let direct = gateway
        .connector
        .answer(&crate::dsl::Request::read(&sales(), gateway.connector.catalog().syntax()).unwrap(), &long_ago)
        .await;
    assert_eq!(gateway.text(job, Format::Json).await, direct.unwrap().to_json());
}

async fn a_job_is_its_owners_while_their_rights_last(site: Site) {
    let jobs = site.plain();
    let stranger = caller("stranger", &[Permission::Admin, Permission::Unrestricted], &["acme"]);
    assert_eq!(
        jobs.submit(sql("SELECT 1"), None, &context(stranger.clone())).await.unwrap_err().code(),
        Code::Forbidden
    );
    assert_eq!(jobs.submit(sales(), None, &context(caller("a", &[], &[]))).await.unwrap_err().code(), Code::Forbidden);

    let (query, raw) = (jobs.add(sales()).await, jobs.add(sql("SELECT 1")).await);
    assert_eq!(jobs.get(&query, &stranger).await.unwrap_err().code(), Code::UnknownJob);
    assert_eq!(jobs.cancel(&query, &stranger).await.unwrap_err().code(), Code::UnknownJob);
    assert!(jobs.list(&stranger, None, 9).await.unwrap().jobs.is_empty());

    let _working = jobs.start();
    assert_eq!((jobs.preview_of(&query).await, jobs.preview_of(&raw).await), ("amount\n301".into(), "1\n1".into()));
    let other_topics = Caller { topics: Some(vec!["costs".to_owned()]), ..(*analyst()).clone() };
    for (id, namesake, may_read) in [
        (&query, caller("analyst", &[], &["acme", "zenith"]), true),
        (&query, caller("analyst", &[], &["zenith"]), false),
        (&query, Arc::new(other_topics), false),
        (&raw, caller("analyst", &[], &["acme"]), false),
    ] {
        let job = jobs.get(id, &namesake).await.unwrap();
        assert_eq!(
            jobs.open_result(&job, Format::Csv).await.err().map(|error| error.status()),
            (!may_read).then_some(403)
        );
        assert_eq!((jobs.link(&job, "", Credential::default()).is_some(), job.rows > 0), (may_read, may_read));
    }
}

async fn a_large_result_is_whole_or_says_that_it_was_cut(site: Site) {
    const CAP: usize = 60_000;
    let jobs = site.process(json!({}), json!({ "max_sql_rows": CAP }));
    let _working = jobs.start();
    let lines = (1..=CAP).map(|i| format!("{i},{i:0100}\r\n"));
    let expected: String = ["\u{feff}i,padded\r\n".to_owned()].into_iter().chain(lines).collect();
    for (rows, warnings) in [(CAP, &[][..]), (CAP + 1, &["truncated"][..])] {
        let mut request = count_to(rows);
        request["strict"] = false.into();
        let job = jobs.ended(&jobs.add(request).await).await;
        assert!(jobs.text(&job, Format::Csv).await == expected);
        assert_eq!(jobs.open_result(&job, Format::Csv).await.unwrap().warning_codes, warnings);
        assert_eq!(jobs.text(&job, Format::Json).await.contains(r#""warnings":[{"code":"truncated""#), rows > CAP);
        assert_eq!(jobs.preview_of(&job.job_id).await.lines().count(), 10);
    }
    let mut strict = count_to(CAP + 1);
    strict["strict"] = true.into();
    let id = jobs.add(strict).await;
    assert_eq!(jobs.failure(&id).await.1, "only the first 60000 rows are kept (max_sql_rows)");
    jobs.until_files(&id, 0).await;
    assert_eq!(jobs.preview_of(&jobs.add(sql("SELECT 1 AS a, 2 AS a WHERE 0")).await).await, "a,a_2");
}

async fn a_repeated_key_makes_one_job(site: Site) {
    let (jobs, own, others) = (site.plain(), context(analyst()), context(caller("other", &[Permission::Sql], &[])));
    let submit = |text, context| jobs.submit(sql(text), Some("key"), context);
    let (first, second) = tokio::join!(submit("SELECT 1", &own), submit("SELECT 1", &own));
    let id = first.unwrap().job_id;
    assert_eq!(second.unwrap().job_id, id);
    assert_ne!(submit("SELECT 1", &others).await.unwrap().job_id, id);
    assert_eq!(submit("SELECT 2", &own).await.unwrap_err().status(), 422);
    assert_eq!(jobs.list(&analyst(), None, 9).await.unwrap().jobs.len(), 1);
}

async fn sources_and_callers_have_their_limits(site: Site) {
    let process = || site.process(json!({ "sql_per_caller": 4, "per_caller": 5 }), json!({ "max_jobs": 1 }));
    let (jobs, second) = (process(), process());
    let ids = [jobs.add(sql(ENDLESS)).await, jobs.add(sql(ENDLESS)).await, jobs.add(sql("SELECT 1")).await];
    let elsewhere = jobs.add(json!({ "type": "sql", "source": "other", "sql": "SELECT 2" })).await;
    let refusal = async |request| jobs.submit(request, None, &context(analyst())).await.unwrap_err().to_string();
    assert!(refusal(sql("SELECT 1")).await.contains("4 unfinished raw SQL jobs (jobs.sql_per_caller)"));
    jobs.add(sales()).await;
    assert!(refusal(sales()).await.contains("5 unfinished jobs (jobs.per_caller)"));

    let _working = (jobs.start(), second.start());
    jobs.running(&ids[0]).await;
    assert_eq!(jobs.ended(&elsewhere).await.status, Status::Completed);
    assert_eq!(jobs.cancel(&ids[1], &analyst()).await.unwrap().attempts, 0);
    assert_eq!(jobs.get(&ids[2], &analyst()).await.unwrap().status, Status::Pending);
    assert_eq!(site.plain().cancel(&ids[0], &analyst()).await.unwrap().status, Status::Cancelled);
    assert_eq!(jobs.preview_of(&ids[2]).await, "1\n1");
    assert_eq!(jobs.cancel(&ids[2], &analyst()).await.unwrap().status, Status::Completed);
    jobs.until_files(&ids[0], 0).await;
}

async fn a_link_needs_no_credentials_and_expires(site: Site) {
    let (jobs, brief) = (site.plain(), site.process(json!({ "link_life": "1s" }), json!({})));
    let _working = jobs.start();
    let job = jobs.ended(&jobs.add(sql("SELECT 'a' AS b")).await).await;
    let disposition = async |link: &str| {
        let Query(link) = Query::try_from_uri(&link.parse().unwrap()).unwrap();
        let download = jobs.follow_link(&job.job_id, &link, &[Fingerprint::default()], None).await;
        download.ok().map(|download| download.disposition)
    };
    let link = jobs.link(&job, "http://gateway", Credential::default()).unwrap();
    assert_eq!(disposition(&link).await.unwrap(), format!("attachment;filename={}.csv", job.job_id));
    assert_eq!(disposition(&link.replace("xpires=", "xpires=1")).await, None);
    let of_an_expired_token = Credential { expires: Some(1_700_000_000), ..Credential::default() };
    assert_eq!(disposition(&jobs.link(&job, "http://gateway", of_an_expired_token).unwrap()).await, None);
    let link = brief.link(&job, "http://gateway", Credential::default()).unwrap();
    eventually(async || disposition(&link).await.is_none().then_some(())).await;
}

async fn jobs_and_results_expire(site: Site) {
    let jobs = site.process(json!({ "keep": "1s" }), json!({}));
    let id = jobs.add(sql("SELECT 1")).await;
    let _working = jobs.start();
    jobs.until_files(&id, 2).await;
    assert_eq!(eventually(async || jobs.get(&id, &analyst()).await.err()).await.code(), Code::UnknownJob);
    assert_eq!(jobs.files(&id).await, 0);
}

#[tokio::test]
async fn a_result_is_judged_by_the_view_that_its_worker_had() {
    let site = Site::local();
    let gateway = site.plain();
    std::fs::write(site.folder.path().join("views/sales.yaml"), VIEW.replace("restrict:", "# restrict:")).unwrap();
    let (id, worker) = (gateway.add(sales()).await, site.plain());
    let _working = worker.start();
    assert_eq!(worker.preview_of(&id).await, "amount\n321");
    assert_eq!(gateway.open_result(&gateway.ended(&id).await, Format::Csv).await.err().unwrap().status(), 403);
}

#[tokio::test]
async fn what_is_sure_to_fail_is_refused_at_once() {
    let site = Site::local();
    let jobs = site.process(json!({}), json!({ "raw_sql": false }));
    let mut misspelt = sales();
    misspelt["metric"] = "amont".into();
    for (request, cause) in [
        (misspelt, r#"did you mean "amount"?"#),
        (json!({ "type": "getTopics" }), "a job's type is"),
        (sql("SELECT 1"), "does not allow raw SQL"),
        (json!({ "type": "SQL", "source": "othr", "sql": "SELECT 1" }), r#"did you mean "other"?"#),
        (json!({ "type": "sql", "source": "other", "query": "SELECT 1" }), "unknown key"),
        (json!({ "type": "sql", "source": "other", "sql": "DELETE FROM sales" }), "the SQL is refused"),
    ] {
        let refusal = jobs.submit(request, None, &context(analyst())).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    let sources =
        async |jobs: Arc<Jobs>| jobs.submit_sql("SELECT 1".into(), &context(analyst())).await.map(|job| job.sources);
    assert_eq!(sources(jobs).await.unwrap(), ["other"]);
    assert_eq!(sources(site.process(json!({ "hive_source": "local" }), json!({}))).await.unwrap(), ["local"]);
    assert!(sources(site.plain()).await.unwrap_err().to_string().contains("jobs.hive_source"));
}

#[tokio::test]
#[ignore = "needs Redis and S3: scripts/with-stores"]
async fn on_shared_stores_a_purge_reaches_the_other_gateways() {
    let site = Site::shared().await;
    let (purging, other) = (site.plain(), site.plain());
    let mut request = sales();
    request["interval"]["end"] = "1970-01-02".into();
    let amount = async || other.connector.request(&request.to_string()).await.unwrap().to_json();
    use crate::connector::Connector;
    assert!(amount().await.contains(":321}"));
    let data = rusqlite::Connection::open(site.folder.path().join("quick.sqlite")).unwrap();
    data.execute("UPDATE sales SET amount = 2 * amount", []).unwrap();
    purging.purge_everywhere(Some("sales"), crate::time::Span::ALL).await.unwrap();
    assert!(amount().await.contains(":321}"));
    tokio::spawn(other.clone().follow_purges());
    eventually(async || amount().await.contains(":642}").then_some(())).await;
}

/// A change that fails this makes the jobs that are already stored unreadable.
#[tokio::test]
async fn the_first_format_is_still_read_and_a_later_one_is_named() {
    let record: Record = record::decode(include_str!("v1-record.json")).unwrap();
    assert_eq!((record.status, record.grant.is_restricted()), (Status::Completed, true));
    let (site, other) = (Site::local(), caller("analyst", &[], &["zenith"]));
    let may_read = |caller: &Caller| site.plain().report(record.clone(), caller).output.is_some();
    assert_eq!((may_read(&analyst()), may_read(&other)), (true, false));
    assert_eq!((record.progress.stages[0].map_percent, record.output.unwrap().csv_bytes), (Some(100), 14));
    let submission: Submission = record::decode(include_str!("v1-submission.json")).unwrap();
    assert_eq!(submission.caller, analyst());
    let refusal = record::decode::<Record>(r#"{"version":2,"data":[]}"#).unwrap_err().to_string();
    assert_eq!(refusal, "a stored job cannot be read: its format, 2, needs a newer metricgate");
}

// Uses the gateway whose URL is the first argument as a front end does.

import assert from "node:assert/strict";
import { ApolloClient, ApolloLink, HttpLink, InMemoryCache, gql } from "@apollo/client";
import { GraphQLWsLink } from "@apollo/client/link/subscriptions";
import { buildClientSchema, buildSchema, findBreakingChanges, getIntrospectionQuery } from "graphql";
import { createClient } from "graphql-ws";
import { filter, firstValueFrom, lastValueFrom, map, tap, toArray } from "rxjs";
import WebSocket from "ws";

/** @typedef {Record<string, any>} Json */

const url = `${process.argv[2]}/graphql`;
const ENDLESS = "WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t) SELECT max(n) FROM t";
const FIELDS = "jobId status createdAt completedAt errorMessage resultUrl resultPreview";
const WHAT_FRONT_ENDS_RELY_ON = `
  type Mutation { submitHiveQuery(query: String!): QueryJob }
  type Query    { getQueryStatus(jobId: ID!): QueryJob }
  type QueryJob { jobId: ID!  status: JobStatus!  createdAt: String!  completedAt: String
                  errorMessage: String  resultUrl: String  resultPreview: String }
  enum JobStatus { PENDING RUNNING COMPLETED FAILED CANCELLED }`;

/** @param {string} name */
function connect(name) {
  const headers = { Authorization: `Bearer the-key-of-the-${name}` };
  // A browser cannot give a WebSocket headers.
  const socket = createClient({ url: url.replace("http", "ws"), webSocketImpl: WebSocket, connectionParams: headers });
  const link = ApolloLink.split(
    (operation) => operation.operationType === "subscription",
    new GraphQLWsLink(socket),
    new HttpLink({ uri: url, headers }),
  );
  return new ApolloClient({ link, cache: new InMemoryCache() });
}

const analyst = connect("analyst");

/**
 * @param {string} mutation whose field is called `job`
 * @param {Json} variables
 * @returns {Promise<Json>}
 */
async function mutate(mutation, variables) {
  return /** @type {Json} */ ((await analyst.mutate({ mutation: gql(mutation), variables })).data).job;
}

/** @param {string} query */
function submit(query) {
  return mutate(`mutation ($query: String!) { job: submitHiveQuery(query: $query) { ${FIELDS} } }`, { query });
}

/** @param {Json} job */
function poll({ jobId }) {
  const query = gql(`query ($jobId: ID!) { getQueryStatus(jobId: $jobId) { ${FIELDS} } }`);
  const results = analyst.watchQuery({ query, variables: { jobId }, pollInterval: 100 });
  const jobs = results.pipe(map(({ data }) => /** @type {Json | undefined} */ (data)?.getQueryStatus));
  return firstValueFrom(jobs.pipe(filter((job) => job?.completedAt)));
}

/**
 * @param {ApolloClient} client
 * @param {Json} job
 */
function subscribe(client, { jobId }) {
  const query = gql(`subscription ($jobId: ID!) { watchQuery(jobId: $jobId) { ${FIELDS} progress { fraction } } }`);
  return client.subscribe({ query, variables: { jobId } }).pipe(
    map(({ data, error }) => {
      if (error) throw error;
      return /** @type {Json} */ (data).watchQuery;
    }),
  );
}

const introspection = await analyst.query({ query: gql(getIntrospectionQuery()), fetchPolicy: "no-cache" });
const served = buildClientSchema(/** @type {import("graphql").IntrospectionQuery} */ (introspection.data));
const changes = findBreakingChanges(buildSchema(WHAT_FRONT_ENDS_RELY_ON), served);
// The built-in directives differ with the version of the specification.
assert.deepEqual(changes.filter(({ type }) => !type.startsWith("DIRECTIVE_")), []);

const submitted = await submit("SELECT amount FROM sales ORDER BY at;");
assert.equal(submitted.status, "PENDING");
const completed = await poll(submitted);
assert.equal(completed.resultPreview, "amount\n0\n1\n2\n3\n4\n5\n6\n7\n8");
assert.equal((await (await fetch(completed.resultUrl)).text()).trim().split("\r\n").length, 1001);
assert.match((await poll(await submit("SELECT no_such FROM sales"))).errorMessage, /no such column/);
await assert.rejects(submit("DROP TABLE sales"), /the SQL is refused/);

const request = { type: "query", topic: "sales", metric: "amount", interval: { start: 0, end: 4 } };
const metric = await mutate("mutation ($request: JSON!) { job: submitQuery(request: $request) { jobId } }", { request });
const last = await lastValueFrom(subscribe(analyst, metric));
assert.deepEqual([last.status, last.resultPreview, last.progress.fraction], ["COMPLETED", "amount\n10", 1]);

const endless = await submit(ENDLESS);
await assert.rejects(firstValueFrom(subscribe(connect("stranger"), endless)), /you have no job/);
await assert.rejects(firstValueFrom(subscribe(connect("unknown"), endless)));
const cancel = () => mutate("mutation ($jobId: ID!) { job: cancelQuery(jobId: $jobId) { status } }", endless);
const statuses = subscribe(analyst, endless).pipe(
  map((job) => job.status),
  filter((status) => status !== "PENDING"),
  tap((status) => status === "RUNNING" && cancel()),
  toArray(),
);
assert.deepEqual([...new Set(await lastValueFrom(statuses))], ["RUNNING", "CANCELLED"]);

console.log("Apollo Client and graphql-ws submitted, polled, subscribed and cancelled");
process.exit();

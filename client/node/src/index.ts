export { cassette, type Cassette, type CassetteMode, type CassetteOptions } from './cassette.js';
export { createFetch, type Fetch, type FetchOptions } from './create-fetch.js';
export { FetchFailure, type FailureKind } from './failure.js';
export type { LoggedRequest } from './request-log.js';

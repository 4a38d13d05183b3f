// The messages of docs/protocol.md, and how their values map to those of fetch.
import { isUtf8 } from 'node:buffer';

import { FetchFailure } from './failure.js';

export interface WireHeader {
  name: string;
  value: string;
  latin1?: boolean;
}

export interface InitializeResult {
  extensions?: string[];
  limits?: { maxMessageSize?: number; uploadWindowBytes?: number };
}

export interface RequestParams {
  method: string;
  url: string;
  headers: WireHeader[];
  redirectPolicy: 'stop';
  streamResponse: true;
  windowBytes?: number;
  bodyBase64?: string;
  streamRequest?: true;
  contentLength?: number;
}

export interface RequestResult {
  status: number;
  statusText?: string;
  statusTextLatin1?: boolean;
  headers: WireHeader[];
}

export interface BodyDelta {
  requestId: string;
  seq: number;
  deltaBase64: string;
  done?: boolean;
  error?: string | null;
  errorKind?: string;
}

export interface UploadCredit {
  requestId: string;
  bytes: number;
}

export interface RpcError {
  code: number;
  message: string;
  data?: { kind?: string; sent?: boolean; retryAfterMs?: number; allowFlag?: string };
}

export interface ServerMessage {
  id?: string | number;
  result?: unknown;
  error?: RpcError;
  method?: string;
  params?: unknown;
}

/** A response's head. Its strings have one character for each byte, as those of fetch do. */
export interface Head {
  status: number;
  statusText: string;
  headers: Headers;
}

const INVALID_PARAMS = -32602;

export function toWireHeaders(headers: Headers): WireHeader[] {
  return Array.from(headers, ([name, value]) => {
    const bytes = Buffer.from(value, 'latin1');
    return isUtf8(bytes) ? { name, value: bytes.toString() } : { name, value, latin1: true };
  });
}

function toByteString(text: string, isLatin1 = false): string {
  return isLatin1 ? text : Buffer.from(text).toString('latin1');
}

export function toHead(result: RequestResult): Head {
  return {
    status: result.status,
    statusText: toByteString(result.statusText ?? '', result.statusTextLatin1),
    headers: new Headers(
      result.headers.map(({ name, value, latin1 }) => [name, toByteString(value, latin1)]),
    ),
  };
}

export function toFailure({ code, message, data }: RpcError): FetchFailure {
  if (code === INVALID_PARAMS && !data?.kind) {
    return new FetchFailure('invalid_request', message, { sent: false });
  }
  return new FetchFailure(data?.kind ?? 'unknown', message, { ...data, sent: data?.sent ?? true });
}

export function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString('base64');
}

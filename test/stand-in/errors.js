const TYPE_BY_STATUS = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  408: 'timeout_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  504: 'timeout_error',
  529: 'overloaded_error',
};

/** A request that the real service would turn down. */
export class Rejection extends Error {
  constructor(message, status = 400) {
    super(message);
    this.status = status;
  }
}

export function reject(message, status) {
  throw new Rejection(message, status);
}

export function errorBody({ status, type, message, errorCode }, requestId) {
  const errorType = type ?? TYPE_BY_STATUS[status] ?? (status < 500 ? 'invalid_request_error' : 'api_error');
  return {
    type: 'error',
    error: {
      type: errorType,
      message: message ?? (status === 529 ? 'Overloaded' : errorType.replaceAll('_', ' ')),
      ...(errorCode && { details: { error_code: errorCode } }),
    },
    request_id: requestId,
  };
}

"""What one client may ask for, so that it cannot hold up the others. docs/service.md lists them."""

BODY_BYTES = 4 << 20
QUERY_BYTES = 512 << 10  # room for a full batch of UUIDs
BATCH = 10_000  # events, items, users or listed ids
LIST_LENGTH = 1_000
OFFSET = 10_000  # a ranked list is worked out from its top, whichever page is asked for
REASONS = 10  # for each item of a list
EXPLAINED = 3_000_000  # the items given reasons times the user's own, as each goes through hers
FILTER_VALUES = 1_000  # in one `where`
GROUP_RULES = 10  # in one `boost` or `max_per`
RERANKED = 2_000  # `offset` + `n` with caps, novelty or diversity, whose cost is its square
RESULTS = 100_000  # rows in the answer to a request for many lists
DETAILS = 100  # names in one batch of items or users
SEARCH_CHARACTERS = 200

CONNECTIONS = 900  # for each worker: under the usual limit of 1,024 open files
STALL_SECONDS = 20  # to send a request, or to read any of its answer
IDLE_SECONDS = 75  # between requests. Proxies keep a connection for 60, and must close it first
WORK_SECONDS = 25  # for a long read, after which a proxy would soon give up

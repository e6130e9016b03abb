// The page and its `/api` have one origin, so the service needs no CORS headers.
export default {
  server: { host: "127.0.0.1", proxy: { "/api": process.env.SERVICE ?? "http://127.0.0.1:3000" } },
};

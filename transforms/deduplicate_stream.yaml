# Posts from Pub/Sub go to a table, less the near-copies of the last ten minutes. Put in your own
# subscription and tables. It has been run only with stand-ins for the source and the sinks.
pipeline:
  transforms:
    - type: ReadFromPubSub
      name: Posts
      config:
        subscription: projects/PROJECT/subscriptions/posts
        format: JSON
        schema:
          type: object
          properties:
            event_id: {type: string}
            tenant: {type: string}
            body: {type: string}
    - type: Deduplicate
      input: Posts
      config:
        within: 600
        id: event_id
        text: body
        group_by: tenant
        error_handling: {output: bad_posts}
    - type: WriteToBigQuery
      name: Kept
      input: Deduplicate
      config: {table: PROJECT.news.posts}
    - type: WriteToBigQuery
      name: Bad
      input: Deduplicate.bad_posts
      config: {table: PROJECT.news.bad_posts}

options:
  streaming: true

providers:
  - include: providers.yaml

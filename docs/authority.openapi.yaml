openapi: 3.0.3
info:
  title: Mortise authority
  version: "1"
  description: >-
    What `mortise-authority serve` answers. authority-protocol.md has the bytes of each body.
    A request is authenticated by the signature in its body, and a device believes only a signed ruling, never a status.
    Any other path is answered with the response NoSuchPath, and any other method with NoSuchMethod.
  license:
    name: Apache-2.0

paths:
  /healthz:
    get:
      operationId: health
      summary: Says whether this server can serve
      responses:
        "200":
          description: It can.
          content:
            text/plain:
              schema: {type: string}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/hello:
    post:
      operationId: hello
      summary: Tells the sign-in method, and the key that sign-ins are sealed to
      requestBody: {$ref: "#/components/requestBodies/SmallPetition"}
      responses:
        "200":
          description: "`informed`, with a greeting."
          content: &ruling
            application/octet-stream:
              schema: {$ref: "#/components/schemas/Ruling"}
        "400": {$ref: "#/components/responses/BadInput"}
        "403": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/invite:
    post:
      operationId: invite
      summary: Starts a sign-in with the identity provider
      requestBody: {$ref: "#/components/requestBodies/SmallPetition"}
      responses:
        "200":
          description: "`informed`, with an invitation; or `revoked`."
          content: *ruling
        "400": {$ref: "#/components/responses/BadInput"}
        "401": {$ref: "#/components/responses/WrongSecret"}
        "403": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Wait"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/sign-in:
    post:
      operationId: signIn
      summary: Signs in, and enrols the device if it brings a data key
      requestBody: {$ref: "#/components/requestBodies/SmallPetition"}
      responses:
        "200":
          description: "`granted`, `pending` or `revoked`."
          content: *ruling
        "400": {$ref: "#/components/responses/BadInput"}
        "401": {$ref: "#/components/responses/WrongSecret"}
        "403": {$ref: "#/components/responses/Refused"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/Wait"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/check-in:
    post:
      operationId: checkIn
      summary: Renews the device's leave to unlock offline
      requestBody: {$ref: "#/components/requestBodies/SmallPetition"}
      responses:
        "200":
          description: "`granted` or `revoked`."
          content: *ruling
        "400": {$ref: "#/components/responses/BadInput"}
        "403": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/leave:
    post:
      operationId: leave
      summary: Revokes the device that asks
      requestBody: {$ref: "#/components/requestBodies/SmallPetition"}
      responses:
        "200":
          description: "`revoked`."
          content: *ruling
        "400": {$ref: "#/components/responses/BadInput"}
        "403": {$ref: "#/components/responses/Refused"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/sync:
    post:
      operationId: sync
      summary: Fetches the next page of the account's changes
      requestBody: {$ref: "#/components/requestBodies/SmallPetition"}
      responses:
        "200":
          description: "`granted`, with a sealed page; or `revoked`."
          content: *ruling
        "400": {$ref: "#/components/responses/BadInput"}
        "403": {$ref: "#/components/responses/Refused"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/upload:
    post:
      operationId: upload
      summary: Takes a part of a document
      requestBody: {$ref: "#/components/requestBodies/UploadPetition"}
      responses:
        "200":
          description: "`granted` or `revoked`."
          content: *ruling
        "400": {$ref: "#/components/responses/BadInput"}
        "403": {$ref: "#/components/responses/Refused"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/write:
    post:
      operationId: write
      summary: Makes changes together, unless one would overwrite a version that the device has not seen
      requestBody: {$ref: "#/components/requestBodies/WritePetition"}
      responses:
        "200":
          description: "`granted`, with a sealed receipt; or `revoked`."
          content: *ruling
        "400": {$ref: "#/components/responses/BadInput"}
        "403": {$ref: "#/components/responses/Refused"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "500": {$ref: "#/components/responses/Fault"}
        "503": {$ref: "#/components/responses/Unavailable"}

components:
  requestBodies:
    SmallPetition:
      description: A signed petition of up to 16 KiB.
      required: true
      content:
        application/octet-stream:
          schema: {type: string, format: binary, maxLength: 16384}
    UploadPetition:
      description: A signed petition of up to 1 MiB and 16 KiB.
      required: true
      content:
        application/octet-stream:
          schema: {type: string, format: binary, maxLength: 1064960}
    WritePetition:
      description: A signed petition of up to 40 MiB and 16 KiB.
      required: true
      content:
        application/octet-stream:
          schema: {type: string, format: binary, maxLength: 41959424}

  responses:
    NoSuchPath:
      description: 404, for a path that is not listed.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    NoSuchMethod:
      description: 405, for a method that the path does not have.
      content: *error
    TooLarge:
      description: The body is larger than this route takes.
      content: *error
    BadInput:
      description: As JSON, the petition does not verify. As a ruling, `refused` with the code `badInput`.
      content: &either
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
        application/octet-stream:
          schema: {$ref: "#/components/schemas/Ruling"}
    WrongSecret:
      description: "`refused` with the code `wrongSecret`. The account, password, code or token is wrong."
      content: *ruling
    Refused:
      description: >-
        `refused` with the code `refused` (another authority's key, a disabled account, the wrong sign-in method)
        or `reconnect` (an unknown device, an overdue sign-in, a changed password).
      content: *ruling
    NotFound:
      description: "`refused` with the code `notFound`."
      content: *ruling
    Conflict:
      description: "`refused` with the code `failed`. There is a newer version, or the authority has lost changes."
      content: *ruling
    Wait:
      description: "`refused` with the code `wait`. The account or the address has had too many attempts."
      content: *ruling
    Fault:
      description: "`refused` with any other code. The store is damaged, for example."
      content: *ruling
    Unavailable:
      description: >-
        As JSON, the server is overloaded or unwell. As a ruling, `refused` with the code `unavailable`:
        the database or the identity provider does not answer, or a revocation could not be stored.
      content: *either

  schemas:
    Ruling:
      description: A statement that the authority has signed, and then the body whose digest it holds.
      type: string
      format: binary
    Error:
      description: It is not signed, so it is for people and no device acts on it.
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error:
          type: object
          required: [code, message, hint]
          additionalProperties: false
          properties:
            code:
              type: string
              enum: [failed, badInput, wait, unavailable, refused, notFound]
            message: {type: string, minLength: 1}
            hint: {type: string, minLength: 1}

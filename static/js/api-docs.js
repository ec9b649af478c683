const main = document.querySelector("main");

// Without `validatorUrl: null`, Swagger UI would send the document's address to an outside service.
SwaggerUIBundle({ domNode: main, url: main.dataset.document, validatorUrl: null, deepLinking: true });

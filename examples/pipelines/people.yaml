# People from one state, by expressions, and again by a program in each of two languages.
collections:
  people:
    source: local
    query: >-
      SELECT * FROM (VALUES ('Eli', 'CA', 'Davis'), ('Noor', 'NY', 'Albany'), ('Mika', 'CA', 'Fresno'))
      AS people (name, state, city)
    into:
      - table: californians
        key: [id]
        condition: state = 'CA'
        projection: {id: "concat('person_', name)", name: name, name_upper: upper(name)}
      - table: labels
        key: [id]
        condition: state = 'CA'
        transformer: [node, label.js]
      - table: letters
        key: [name, position]
        transformer: [python3, spell.py]
